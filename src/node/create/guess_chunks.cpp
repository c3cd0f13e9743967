#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "node/create/new_array.h"

namespace blazarr {

Shape guess_chunks(const Shape& shape, std::size_t item_size, std::uint64_t max_bytes) {
  Shape chunks = shape;
  for (std::int64_t& edge : chunks) edge = std::max<std::int64_t>(edge, 1);
  const auto bytes = [&] {
    auto total = static_cast<double>(item_size);
    for (const std::int64_t edge : chunks) total *= static_cast<double>(edge);
    return total;
  };
  // 256 KiB for an array of 1 MiB, and twice that for an array ten times as large.
  const auto most = static_cast<double>(max_bytes);
  const double target =
      std::clamp<double>(256 * kKiB * std::exp2(std::log10(bytes() / kMiB)), 128 * kKiB, most);
  const double enough = std::min(1.5 * target, most);
  for (std::size_t turn = 0; bytes() >= enough && bytes() > static_cast<double>(item_size);
       ++turn) {
    std::int64_t& edge = chunks[turn % chunks.size()];
    edge = ceil_divide<std::int64_t>(edge, 2);
  }
  return chunks;
}

}  // namespace blazarr
