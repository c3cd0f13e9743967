// Finds the chunks of many points with SIMD.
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
  std::int64_t chunk_stride;
  std::int64_t byte_stride;
};

// Adds the axis's share to each point's chunk number and to its offset in the chunk. Returns how
// many points were done, and leaves the rest to the caller. It stops at the last whole vector, or
// before a vector with an index out of bounds. It does none if the axis's numbers exceed 31 bits.
std::size_t locate_along(const LocateAxis& axis, std::span<std::int64_t> chunks,
                         std::span<std::int64_t> offsets);

}  // namespace blazarr
