// A CRC is a polynomial over GF(2), kept here with x^0 in the top bit.
#include "kernel/crc32c.h"

#include <array>

#include "base/bytes.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define BLAZARR_CRC_TARGET __attribute__((target("sse4.2")))
#elif defined(__aarch64__) && defined(__linux__)
#include "os/limits.h"
#define BLAZARR_CRC_TARGET
#endif

namespace blazarr {
namespace {

constexpr std::uint32_t kPolynomial = 0x82F63B78;
constexpr std::uint32_t kOne = 0x80000000;

constexpr std::uint32_t multiply(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    if ((a & kOne) != 0) product ^= b;
    b = (b >> 1) ^ ((b & 1) != 0 ? kPolynomial : 0);
  }
  return product;
}

// Advances a CRC over a fixed number of zero bytes, with a look-up for each of its four bytes.
class Advance {
 public:
  constexpr explicit Advance(std::size_t zeros) {
    std::uint32_t factor = kOne;
    for (std::uint32_t power = kOne >> 8; zeros != 0; zeros /= 2, power = multiply(power, power)) {
      if (zeros % 2 != 0) factor = multiply(factor, power);
    }
    for (std::uint32_t byte = 0; byte < 4; ++byte) {
      for (std::uint32_t value = 0; value < 256; ++value) {
        tables_[byte][value] = multiply(value << (8 * byte), factor);
      }
    }
  }

  std::uint32_t operator()(std::uint64_t crc) const {
    return tables_[0][crc & 0xFF] ^ tables_[1][(crc >> 8) & 0xFF] ^ tables_[2][(crc >> 16) & 0xFF] ^
           tables_[3][(crc >> 24) & 0xFF];
  }

 private:
  std::array<std::array<std::uint32_t, 256>, 4> tables_ = {};
};

template <std::size_t kZeros>
constexpr Advance kAdvance(kZeros);

std::uint32_t extend_by_tables(std::uint32_t crc, ByteSpan bytes) {
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const auto word = load_le<std::uint64_t>(bytes.data());
    crc = kAdvance<8>(crc ^ word) ^ kAdvance<4>(word >> 32);
  }
  for (const std::byte byte : bytes) crc = kAdvance<1>(crc ^ std::to_integer<std::uint32_t>(byte));
  return crc;
}

#ifdef BLAZARR_CRC_TARGET

#ifdef __x86_64__
bool has_crc_instruction() { return __builtin_cpu_supports("sse4.2"); }

BLAZARR_CRC_TARGET std::uint64_t extend_by_word(std::uint64_t crc, const std::byte* word) {
  return _mm_crc32_u64(crc, load_le<std::uint64_t>(word));
}
#else
bool has_crc_instruction() { return has_arm_crc32(); }

// This is assembly, since compilers disagree on how to enable the intrinsic for one function.
std::uint64_t extend_by_word(std::uint64_t crc, const std::byte* word) {
  asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1"
      : "+r"(crc)
      : "r"(load_le<std::uint64_t>(word)));
  return crc;
}
#endif

// The instruction takes three cycles but can start on every cycle, so three lanes run side by side.
// Consumes as much of `bytes` as fills all three.
template <std::size_t kLane>
BLAZARR_CRC_TARGET std::uint64_t extend_in_lanes(std::uint64_t crc, ByteSpan& bytes) {
  for (; bytes.size() >= 3 * kLane; bytes = bytes.subspan(3 * kLane)) {
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (std::size_t at = 0; at < kLane; at += 8) {
      crc = extend_by_word(crc, &bytes[at]);
      second = extend_by_word(second, &bytes[kLane + at]);
      third = extend_by_word(third, &bytes[2 * kLane + at]);
    }
    crc = kAdvance<kLane>(kAdvance<kLane>(crc) ^ second) ^ third;
  }
  return crc;
}

BLAZARR_CRC_TARGET std::uint32_t extend_by_instruction(std::uint64_t crc, ByteSpan bytes) {
  crc = extend_in_lanes<4096>(crc, bytes);
  crc = extend_in_lanes<256>(crc, bytes);
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) crc = extend_by_word(crc, bytes.data());
  return extend_by_tables(static_cast<std::uint32_t>(crc), bytes);
}

#endif  // BLAZARR_CRC_TARGET

}  // namespace

std::uint32_t crc32c(ByteSpan bytes) {
#ifdef BLAZARR_CRC_TARGET
  if (has_crc_instruction()) return ~extend_by_instruction(UINT32_MAX, bytes);
#endif
  return portable_crc32c(bytes);
}

std::uint32_t portable_crc32c(ByteSpan bytes) { return ~extend_by_tables(UINT32_MAX, bytes); }

}  // namespace blazarr
