// Fletcher's checksum as HDF5 computes it: over big-endian words, with an odd last byte padded.
#include <algorithm>

#include "codec/builtin.h"
#include "codec/checksums/checksum.h"

namespace blazarr {
namespace {

// Reduces modulo 65535, except that multiples of 65535 other than zero give 65535.
std::uint64_t reduce(std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; }

std::uint32_t fletcher32(ByteSpan bytes) {
  // A run has an even size, and is too short for the sums to overflow.
  constexpr std::size_t kRunSize = 1 << 20;
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  while (!bytes.empty()) {
    const ByteSpan run = bytes.first(std::min(bytes.size(), kRunSize));
    for (std::size_t i = 0; i < run.size(); i += 2) {
      const std::byte low = i + 1 < run.size() ? run[i + 1] : std::byte{0};
      sum += std::to_integer<std::uint64_t>(run[i]) << 8 | std::to_integer<std::uint64_t>(low);
      sum_of_sums += sum;
    }
    sum = reduce(sum);
    sum_of_sums = reduce(sum_of_sums);
    bytes = bytes.subspan(run.size());
  }
  return static_cast<std::uint32_t>(sum_of_sums << 16 | sum);
}

}  // namespace

std::unique_ptr<Codec> make_fletcher32(const CodecContext& context) {
  return make_checksum(context, fletcher32, ChecksumLocation::kEnd);
}

}  // namespace blazarr
