// A block is a series of sequences. Each is a token with two lengths, then literals, then the
// distance of a match.
#include "kernel/lz4.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "kernel/simd.h"

#ifndef BLAZARR_LZ4_ONCE
#define BLAZARR_LZ4_ONCE
namespace blazarr::lz4 {

// Fills `to` from `distance` bytes before it. A match that overlaps itself is a
// repeating pattern, and each copy doubles the length that is available.
inline void copy_match(std::size_t distance, MutableByteSpan to) {
  const std::byte* const from = to.data() - distance;
  while (!to.empty()) {
    const std::size_t part = std::min<std::size_t>(to.size(), to.data() - from);
    copy_bytes({from, part}, to.data());
    to = to.subspan(part);
  }
}

constexpr std::size_t kLeastMatch = 4;
// If a length in the token has this value, the following bytes add to it.
constexpr std::size_t kLengthContinues = 15;

struct Cursor {
  const std::byte* in;
  std::byte* out;
};

// Reads the bytes that continue a length. It stops at `end`, and the caller must notice that.
inline std::size_t rest_of_length(const std::byte*& in, const std::byte* end) {
  std::size_t sum = 0;
  for (std::size_t part = UINT8_MAX; part == UINT8_MAX && in < end; sum += part) {
    part = static_cast<std::size_t>(*in++);
  }
  return sum;
}

}  // namespace blazarr::lz4
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/lz4.cpp"
#include <hwy/foreach_target.h>  // Compiles this file again for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blazarr::lz4::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

Cursor decode_bulk(ByteSpan block, MutableByteSpan to) { return {block.data(), to.data()}; }

#else

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::Full128<std::uint8_t> kBytes;
constexpr std::size_t kVector = 16;
constexpr std::size_t kStep = 2 * kVector;

// For each `period`, the shuffle `indices` repeat a vector's first `period` bytes over a step. The
// first `whole` bytes of that step are whole periods.
struct Patterns {
  alignas(kStep) std::array<std::array<std::uint8_t, kStep>, kVector + 1> indices = {};
  std::array<std::uint8_t, kVector + 1> whole = {};

  constexpr Patterns() {
    for (std::size_t period = 1; period <= kVector; ++period) {
      for (std::size_t i = 0; i < kStep; ++i) indices[period][i] = i % period;
      whole[period] = kStep - kStep % period;
    }
  }
};

constexpr Patterns kPatterns;

HWY_INLINE auto load(const std::byte* from) {
  return hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(from));
}

HWY_INLINE void store(hn::Vec<decltype(kBytes)> bytes, std::byte* to) {
  hn::StoreU(bytes, kBytes, reinterpret_cast<std::uint8_t*>(to));
}

HWY_INLINE auto repeat(const std::byte* from, std::size_t period, std::size_t at) {
  return hn::TableLookupBytes(load(from), hn::Load(kBytes, &kPatterns.indices[period][at]));
}

// The next two functions may read and write up to a step past the end.

HWY_INLINE void copy_steps(const std::byte* from, std::size_t size, std::byte* to) {
  for (std::size_t at = 0; at < size; at += kStep) {
    store(load(from + at), to + at);
    store(load(from + at + kVector), to + at + kVector);
  }
}

HWY_INLINE void copy_long_match(std::size_t distance, std::size_t size, std::byte* to) {
  if (distance >= kVector) return copy_steps(to - distance, size, to);
  const auto low = repeat(to - distance, distance, 0);
  const auto high = repeat(to - distance, distance, kVector);
  for (std::size_t at = 0; at < size; at += kPatterns.whole[distance]) {
    store(low, to + at);
    store(high, to + at + kVector);
  }
}

// Stops before the first sequence that is invalid, or that comes near the end of either buffer.
Cursor decode_bulk(ByteSpan block, MutableByteSpan to) {
  constexpr std::size_t kMargin = 2 * kStep;
  Cursor next = {block.data(), to.data()};
  if (block.size() <= kMargin || to.size() <= kMargin) return next;
  const std::byte* const in_limit = &block[block.size() - kMargin];
  const std::byte* const out_limit = &to[to.size() - kMargin];
  while (next.in < in_limit && next.out < out_limit) {
    auto [in, out] = next;
    const auto token = static_cast<std::size_t>(*in++);
    std::size_t literals = token >> 4;
    if (HWY_LIKELY(literals < kLengthContinues)) {
      store(load(in), out);
    } else {
      literals += rest_of_length(in, in_limit);
      if (std::cmp_greater(literals, std::min(in_limit - in, out_limit - out))) break;
      copy_steps(in, literals, out);
    }
    out += literals;
    const std::size_t distance = load_le<std::uint16_t>(in + literals);
    in += literals + sizeof(std::uint16_t);
    if (HWY_UNLIKELY(distance - 1 >= static_cast<std::size_t>(out - to.data()))) break;

    std::size_t match = (token & kLengthContinues) + kLeastMatch;
    if (HWY_LIKELY(match <= kVector)) {
      store(repeat(out - distance, std::min(distance, kVector), 0), out);
    } else {
      if (match == kLengthContinues + kLeastMatch) match += rest_of_length(in, in_limit);
      if (in >= in_limit || std::cmp_greater(match, out_limit - out)) break;
      copy_long_match(distance, match, out);
    }
    next = {in, out + match};
  }
  return next;
}

#endif

}  // namespace
}  // namespace blazarr::lz4::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blazarr {
namespace lz4 {
namespace {

HWY_EXPORT(decode_bulk);

// The format's rules for the end of a block: the last 5 bytes are literals, and no match starts in
// the last 12.
constexpr std::size_t kLastLiterals = 5;
constexpr std::size_t kLastMatchStart = 12;

bool decode(ByteSpan block, MutableByteSpan to, bool is_prefix) {
  const Cursor rest = HWY_DYNAMIC_DISPATCH(decode_bulk)(block, to);
  const std::byte* in = rest.in;
  std::byte* out = rest.out;
  const std::byte* const in_end = block.data() + block.size();
  const auto input_left = [&] { return static_cast<std::size_t>(in_end - in); };
  const auto output_left = [&] { return to.size() - (out - to.data()); };
  const auto length = [&](std::size_t start) {
    return start + (start == kLengthContinues ? rest_of_length(in, in_end) : 0);
  };
  while (input_left() > 0) {
    const auto token = static_cast<std::size_t>(*in++);
    std::size_t literals = length(token >> 4);
    if (is_prefix) literals = std::min(literals, output_left());
    if (literals > std::min(input_left(), output_left())) return false;
    copy_bytes({in, literals}, out);
    in += literals;
    out += literals;
    if (output_left() == 0) return is_prefix || input_left() == 0;

    if (input_left() < sizeof(std::uint16_t)) return false;
    const std::size_t distance = load_le<std::uint16_t>(in);
    in += sizeof(std::uint16_t);
    std::size_t match = length(token & kLengthContinues) + kLeastMatch;
    if (distance == 0 || distance > to.size() - output_left()) return false;
    if (!is_prefix && output_left() < std::max(kLastMatchStart, match + kLastLiterals))
      return false;
    match = std::min(match, output_left());
    copy_match(distance, {out, match});
    out += match;
    if (output_left() == 0) return true;
  }
  return false;
}

}  // namespace
}  // namespace lz4

bool decode_lz4(ByteSpan block, MutableByteSpan to) { return lz4::decode(block, to, false); }

bool decode_lz4_prefix(ByteSpan start, MutableByteSpan to) { return lz4::decode(start, to, true); }

}  // namespace blazarr
#endif  // HWY_ONCE
