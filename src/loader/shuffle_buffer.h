// Holds the cohorts that the current round draws on, and reads those that come next.
#pragma once

#include <map>

#include "loader/held_tiles.h"

namespace blazarr::loader {

// Where a sample's values are.
struct Sample {
  Tile tile;
  Dims corner;
  const HeldTiles* held = nullptr;
  std::size_t part = 0;
  // Its place among its tile's samples, if the tile is scattered.
  std::optional<std::int64_t> place = {};
};

class ShuffleBuffer {
 public:
  // Starts after `skipped` of the rank's samples, and reads nothing that only those need.
  ShuffleBuffer(const Tiling& tiling, std::int64_t epoch, std::int64_t skipped);
  ShuffleBuffer(const ShuffleBuffer&) = delete;
  ShuffleBuffer& operator=(const ShuffleBuffer&) = delete;
  // Cancels the reads, and waits for them to end.
  ~ShuffleBuffer();

  // Moves on to at most `most` further samples, waits until they are in memory, and returns how
  // many they are. There must be some left.
  std::int64_t take(std::int64_t most);
  // One of the samples that were taken last. Thread-safe.
  Sample sample(std::int64_t number) const;

  const HeldTiles& residents() const { return residents_; }

 private:
  struct Load {
    std::shared_ptr<const Cohort> cohort;
    std::optional<HeldTiles> held = {};
    std::optional<Future> reading = {};
  };

  void load_round();
  void start(std::shared_ptr<const Cohort> cohort);
  std::vector<Handover> handovers_for(const Cohort& cohort);

  const Tiling& tiling_;
  EpochOrder order_;
  HeldTiles residents_;
  // How many requests the stores take at once, if they are worth making ahead.
  int io_concurrency_ = 0;
  bool lacks_indexes_ = false;
  // From the oldest in the buffer on.
  std::deque<Load> loads_;
  // The overhangs that no tile has taken, by tile, and the tiles that were begun last.
  std::map<std::int64_t, std::shared_ptr<Overhangs>> overhangs_;
  std::deque<std::int64_t> recent_tiles_;
  // The samples that were taken last, as positions in the round.
  std::int64_t begin_ = 0;
  std::int64_t end_;
};

}  // namespace blazarr::loader
