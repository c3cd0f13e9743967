// Times reads of an array, and codecs on a sample of it. Each measurement decodes a bounded amount.
#pragma once

#include <random>

#include "array_description.h"

namespace blazarr::cli {

// Enlarges `edges` along the `chosen` axes and within `limits`, until it has about `elements`.
void grow_evenly(Shape& edges, const Shape& limits, const std::vector<bool>& chosen,
                 std::int64_t elements);

struct ReadMeasurement {
  double seconds = 0;
  // Whether the time is scaled up from a part of the read.
  bool is_estimate = false;
  // The size of what the read returns.
  double bytes = 0;
  // The decoded size of the chunks that the read touches, divided by `bytes`.
  double amplification = 1;
};

struct CodecMeasurement {
  double ratio = 0;
  // The rates are in decoded bytes a second.
  double write_rate = 0;
  double read_rate = 0;
};

class Measurements {
 public:
  // The array must have at least one axis and one element.
  explicit Measurements(Array array);

  // Takes the `free` axes whole, and one index of each other axis.
  ReadMeasurement time_slice(const std::vector<bool>& free);
  ReadMeasurement time_points(std::int64_t count);
  // `codecs` is as `--compressors` takes it.
  CodecMeasurement measure_codecs(std::string_view codecs);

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
