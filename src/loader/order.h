// The order of one rank's samples in one epoch. It is computed as it is needed, with no I/O.
//
// 1. The tiles are put in a random order, in which any buffer's worth is spread evenly over the
//    data. That gives one sequence of all samples, of which each rank takes a range.
// 2. The rank's tiles are grouped into cohorts, each a small part of the buffer. A cohort is read
//    at once, and its samples are in a random order.
// 3. In each round, the buffer holds as many cohorts as fit. Each gives a share of its samples, and
//    those are shuffled together. The oldest cohort gives all that it has left, and makes room.
//
// So a batch draws on the whole buffer, and yet reading goes on evenly. If all the data fits the
// buffer, there is one cohort, which all ranks share.
//
// A saved position stands for this order, so a change here or in the tiling needs a new version of
// it.
#pragma once

#include <deque>
#include <memory>

#include "loader/tiling.h"

namespace blazarr::loader {

// How many samples and batches each rank gets.
class RankShare {
 public:
  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  explicit RankShare(const Dataset& dataset);

  std::int64_t batch_count() const { return batch_count_; }
  // The number of this rank's samples that come before a batch.
  std::int64_t start_of(std::int64_t batch) const;
  // This rank's parts of the sequence of all samples.
  std::vector<Range> ranges(std::int64_t epoch) const;

 private:
  std::int64_t total_;
  std::int64_t batch_size_;
  std::int64_t batch_count_ = 0;
  // Of all ranks together, with what is repeated and without what is dropped.
  std::int64_t used_ = 0;
  Range own_ = {};
};

// The samples from `first` on, of the `total` that a tile has.
struct TilePart {
  std::int64_t tile;
  std::int64_t total;
  std::int64_t first;
  std::int64_t count;
};

struct Cohort {
  std::int64_t number = 0;
  std::vector<TilePart> parts = {};
  // For each part, the samples up to its end.
  std::vector<std::int64_t> ends = {};
  std::uint64_t bytes = 0;
};

// A cohort, counted from the oldest in the buffer; one of its parts; and one of that part's
// samples.
struct SamplePlace {
  std::size_t cohort;
  std::size_t part;
  std::int64_t sample;
};

// Finds the corners of samples. Immutable.
class CornerFinder {
 public:
  CornerFinder(const Tiling& tiling, std::int64_t epoch);

  std::uint64_t epoch_key() const { return key_; }
  // `tile` is the part's.
  Dims corner(const TilePart& part, const Tile& tile, std::int64_t sample) const;

 private:
  const Dataset& dataset_;
  std::uint64_t key_;
};

class EpochOrder {
 public:
  EpochOrder(const Tiling& tiling, std::int64_t epoch);

  const CornerFinder& corners() const { return corners_; }

  // Goes on to the next round. There must be samples left.
  void next_round();
  std::int64_t round_size() const { return shares_.empty() ? 0 : shares_.back().end; }
  // Thread-safe.
  SamplePlace place(std::int64_t position_in_round) const;

  // The cohorts in the buffer, from the oldest, and then those that are to come. Null past the
  // last.
  std::size_t cohorts_in_buffer() const { return in_buffer_; }
  std::shared_ptr<const Cohort> cohort(std::size_t i);

 private:
  struct Waiting {
    std::shared_ptr<const Cohort> cohort;
    // How many of its samples earlier rounds have had.
    std::int64_t given = 0;
  };

  // The samples of a cohort from `first` on fill the round up to `end`.
  struct Share {
    std::size_t cohort;
    std::int64_t first;
    std::int64_t end;
  };

  std::int64_t tile_at(std::int64_t position) const;
  std::int64_t samples_before(std::int64_t corners) const;
  std::optional<TilePart> next_part();
  bool add_cohort();
  void add_share(std::size_t cohort, std::int64_t first, std::int64_t count);

  const Tiling& tiling_;
  const Dataset& dataset_;
  CornerFinder corners_;
  std::vector<RankShare::Range> own_ranges_;

  // The walk over the tiles: what is left to take, the next tile's position, and the corners before
  // it.
  std::deque<RankShare::Range> ranges_;
  std::int64_t position_ = 0;
  std::int64_t corners_before_ = 0;
  std::optional<TilePart> next_part_;

  std::deque<Waiting> cohorts_;
  std::int64_t cohorts_made_ = 0;
  std::size_t in_buffer_ = 0;
  std::int64_t round_ = -1;
  std::vector<Share> shares_;
};

}  // namespace blazarr::loader
