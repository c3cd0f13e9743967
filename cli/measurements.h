// Timed reads of a user's array, and codecs tried on a sample of it. Each decodes a bounded amount.
#pragma once

#include <random>

#include "array_description.h"

namespace blazarr::cli {

struct ReadTrial {
  double seconds = 0;
  // Whether the time is scaled up from a part of the read.
  bool is_estimate = false;
  // What the read returns.
  double bytes = 0;
  // The bytes of the chunks that it touches, over those.
  double waste = 1;
};

struct CodecTrial {
  double ratio = 0;
  // In decoded bytes a second.
  double write_rate = 0;
  double read_rate = 0;
};

class Trials {
 public:
  // The array has an axis and an element.
  explicit Trials(Array array);

  // Takes the `free` axes whole, and one index of each other axis.
  ReadTrial time_slice(const std::vector<bool>& free);
  ReadTrial time_points(std::int64_t count);
  // `codecs` is as `--compressors` takes it.
  CodecTrial try_codecs(std::string_view codecs);

 private:
  // An index within a stored chunk, so that a sparse array is not timed on its holes.
  Shape random_index();
  // The lengths of a box of whole chunks that decode to about `bytes` at most.
  Shape extent_within(const std::vector<bool>& free, std::uint64_t bytes) const;
  Region region_at(const Shape& index, const Shape& extent) const;
  std::uint64_t chunk_bytes() const;

  Array array_;
  Shape shape_;
  Grid grid_;
  std::mt19937_64 random_;
  // The grid positions of some stored objects.
  std::vector<Shape> stored_;
  std::optional<Region> sample_;
};

}  // namespace blazarr::cli
