#include "kernel/locate.h"

#include <bit>

namespace blazarr {

std::size_t locate_along(const LocateAxis& given, std::span<std::int64_t> chunks,
                         std::span<std::int64_t> offsets) {
  const LocateAxis axis = given;
  if (axis.length > INT32_MAX || axis.edge > INT32_MAX) return 0;
  // Exact for every index below 2^31, with a multiplier that fits in 32 bits.
  const auto edge = static_cast<std::uint64_t>(axis.edge);
  const unsigned shift = 31 + std::bit_width(edge - 1);
  const std::uint64_t multiplier = ((std::uint64_t{1} << shift) + edge - 1) / edge;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const std::int64_t given_index = axis.indices[static_cast<std::int64_t>(i) * axis.index_stride];
    const auto index =
        static_cast<std::uint64_t>(given_index < 0 ? given_index + axis.length : given_index);
    if (index >= static_cast<std::uint64_t>(axis.length)) return i;
    const std::uint64_t chunk = index * multiplier >> shift;
    chunks[i] = chunks[i] * axis.chunk_count + static_cast<std::int64_t>(chunk);
    offsets[i] += static_cast<std::int64_t>(index - chunk * edge) * axis.byte_stride;
  }
  return chunks.size();
}

}  // namespace blazarr
