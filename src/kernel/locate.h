#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace blazarr {

// Points' indices along one axis of a regular grid.
struct LocateAxis {
  const std::int64_t* indices;
  std::int64_t index_stride;
  std::int64_t length;
  std::int64_t edge;
  std::int64_t chunk_count;
  std::int64_t byte_stride;
};

// Appends the axis to each point's chunk number, as its lowest digit, and adds to its offset in the
// chunk. Returns how many points were done: it stops near an index that is out of bounds, and does
// none on an axis too long to divide by multiplying.
std::size_t locate_along(const LocateAxis& axis, std::span<std::int64_t> chunks,
                         std::span<std::int64_t> offsets);

}  // namespace blazarr
