// Cuts the samples into tiles. A tile is the samples whose corners lie in one box of chunks, and is
// read at once.
//
// Small tiles mix best. But a chunk that samples of two tiles need is decoded twice, as happens
// with overlapping windows, CSR rows, and fields that are chunked differently. So tiles start as
// one chunk, and grow while that waste is large and the buffer has room.
#pragma once

#include "loader/csr_cuts.h"

namespace blazarr::loader {

// Each read has a plan, which takes memory. More samples than this are read as the box around them.
inline constexpr std::int64_t kMostReadsAtOnce = 4096;

// The tiles of a CSR matrix come in runs of this many neighbours, one in each pass over the data.
// Each hands the rest of its last chunk on to the next.
inline constexpr std::int64_t kTilesInRun = 16;

struct Tile {
  std::int64_t item = 0;
  // Along each axis: the number of its first corner, and how many corners it has.
  Dims first;
  Dims corners;
};

class Tiling {
 public:
  // Throws `ArgumentError` if the buffer is too small. `dataset` must outlive this.
  explicit Tiling(const Dataset& dataset);

  const Dataset& dataset() const { return dataset_; }
  std::int64_t count() const { return ends_.back(); }
  Tile tile(std::int64_t number) const;
  Tile whole_item(std::int64_t item) const;

  // Whether all the data fits the buffer. Each item is then one tile.
  bool fits_whole() const { return fits_whole_; }
  bool has_matrix() const { return has_matrix_; }
  // Whether a small field is held whole throughout an epoch, and not read tile by tile.
  bool is_resident(std::size_t field) const { return is_resident_[field]; }
  // What those fields leave of the buffer, and about how many tiles that holds.
  std::uint64_t room() const { return room_; }
  std::int64_t tiles_in_room() const { return tiles_in_room_; }

  // The lengths of the box that a tile's samples cover.
  Dims extent(const Tile& tile) const;
  // Whether that many of its samples take less memory one by one than as that box.
  bool is_scattered(const Tile& tile, std::int64_t samples) const;
  // The memory for them.
  std::uint64_t bytes(const Tile& tile, std::int64_t samples) const;

  // A hash of all that the order of samples depends on in the arrays.
  std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  void choose_residents();
  // Returns about how many bytes its tiles take together.
  std::uint64_t add_tiles(const Item& item, std::int64_t passes);

  const Dataset& dataset_;
  bool fits_whole_ = false;
  bool has_matrix_ = false;
  std::vector<bool> is_resident_;
  std::uint64_t room_;
  std::int64_t tiles_in_room_ = 1;
  std::uint64_t fingerprint_ = 0;
  // For each item: its tiles' lengths, the bytes that a position takes, and the tiles up to its
  // end.
  std::vector<Shape> edges_;
  std::vector<std::uint64_t> position_bytes_;
  std::vector<std::int64_t> ends_;
  // For each item with a CSR matrix, these take the place of the lengths and the bytes.
  std::vector<std::vector<Cut>> cuts_;
};

}  // namespace blazarr::loader
