#include "kernel/shuffle.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.h"
#include "kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/shuffle.cpp"
#include <hwy/foreach_target.h>  // Compiles this file again for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blazarr::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The bytes in a vector, and so the elements that one step moves.
constexpr std::size_t kStep = hn::MaxLanes(hn::ScalableTag<std::uint8_t>());

// Interleaves a vector of `T` from each of two or four rows, starting `at` bytes into them.
template <class T, std::size_t kRows>
HWY_INLINE void zip(const std::byte* const* rows, std::size_t at, std::byte* to) {
  const hn::ScalableTag<T> d;
  const auto row = [&](std::size_t i) { return reinterpret_cast<const T*>(rows[i] + at); };
  if constexpr (kRows == 2) {
    hn::StoreInterleaved2(hn::LoadU(d, row(0)), hn::LoadU(d, row(1)), d, reinterpret_cast<T*>(to));
  } else {
    hn::StoreInterleaved4(hn::LoadU(d, row(0)), hn::LoadU(d, row(1)), hn::LoadU(d, row(2)),
                          hn::LoadU(d, row(3)), d, reinterpret_cast<T*>(to));
  }
}

// The inverse of `zip`, into rows that begin `stride` bytes apart.
template <class T, std::size_t kRows>
HWY_INLINE void unzip(const std::byte* from, std::byte* rows, std::size_t stride) {
  const hn::ScalableTag<T> d;
  const auto row = [&](std::size_t i) { return reinterpret_cast<T*>(rows + i * stride); };
  auto first = hn::Zero(d);
  auto second = first;
  if constexpr (kRows == 2) {
    hn::LoadInterleaved2(d, reinterpret_cast<const T*>(from), first, second);
  } else {
    auto third = first;
    auto fourth = first;
    hn::LoadInterleaved4(d, reinterpret_cast<const T*>(from), first, second, third, fourth);
    hn::StoreU(third, d, row(2));
    hn::StoreU(fourth, d, row(3));
  }
  hn::StoreU(first, d, row(0));
  hn::StoreU(second, d, row(1));
}

// Elements wider than four bytes take two rounds, by way of rows of four-byte words.
// Without real vectors, Highway reads and writes those words as aligned ones.
constexpr bool kMovesUnalignedWords = HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR;
constexpr std::size_t kWordRow = 4 * kStep;
constexpr std::size_t kWordsPerVector = hn::MaxLanes(hn::ScalableTag<std::uint32_t>());

template <std::size_t kWidth>
std::size_t unshuffle_width(const std::byte* const* from, std::size_t count, std::byte* to) {
  std::array<const std::byte*, kWidth> planes;  // A copy, which stores to `to` cannot alias.
  std::copy_n(from, kWidth, planes.begin());
  std::size_t done = 0;
  for (; done + kStep <= count; done += kStep, to += kStep * kWidth) {
    if constexpr (kWidth <= 4) {
      zip<std::uint8_t, kWidth>(planes.data(), done, to);
    } else {
      HWY_ALIGN std::array<std::byte, kWidth * kStep> words;
      std::array<const std::byte*, kWidth / 4> rows;
      for (std::size_t row = 0; row < rows.size(); ++row) {
        rows[row] = &words[row * kWordRow];
        zip<std::uint8_t, 4>(&planes[4 * row], done, &words[row * kWordRow]);
      }
      for (std::size_t i = 0; i < kStep; i += kWordsPerVector) {
        zip<std::uint32_t, kWidth / 4>(rows.data(), 4 * i, to + i * kWidth);
      }
    }
  }
  return done;
}

template <std::size_t kWidth>
std::size_t shuffle_width(const std::byte* from, std::size_t count, std::byte* planes,
                          std::size_t stride) {
  std::size_t done = 0;
  for (; done + kStep <= count; done += kStep, from += kStep * kWidth) {
    if constexpr (kWidth <= 4) {
      unzip<std::uint8_t, kWidth>(from, planes + done, stride);
    } else {
      HWY_ALIGN std::array<std::byte, kWidth * kStep> words;
      for (std::size_t i = 0; i < kStep; i += kWordsPerVector) {
        unzip<std::uint32_t, kWidth / 4>(from + i * kWidth, &words[4 * i], kWordRow);
      }
      for (std::size_t row = 0; row < kWidth / 4; ++row) {
        unzip<std::uint8_t, 4>(&words[row * kWordRow], planes + 4 * row * stride + done, stride);
      }
    }
  }
  return done;
}

// The next two functions return how many elements they moved, and leave the rest to a plain loop.

std::size_t unshuffle_vectors(const std::byte* const* planes, std::size_t width, std::size_t count,
                              std::byte* to) {
  if (width == 2) return unshuffle_width<2>(planes, count, to);
  if (width == 4) return unshuffle_width<4>(planes, count, to);
  if (!kMovesUnalignedWords) return 0;
  if (width == 8) return unshuffle_width<8>(planes, count, to);
  if (width == 16) return unshuffle_width<16>(planes, count, to);
  return 0;
}

std::size_t shuffle_vectors(const std::byte* from, std::size_t width, std::size_t count,
                            std::byte* planes, std::size_t stride) {
  if (width == 2) return shuffle_width<2>(from, count, planes, stride);
  if (width == 4) return shuffle_width<4>(from, count, planes, stride);
  if (!kMovesUnalignedWords) return 0;
  if (width == 8) return shuffle_width<8>(from, count, planes, stride);
  if (width == 16) return shuffle_width<16>(from, count, planes, stride);
  return 0;
}

// Exchanges the bits of `mask` with those that are `kDistance` higher.
template <int kDistance, class Vector>
HWY_INLINE Vector swap_bits(Vector words, std::uint64_t mask) {
  const Vector differing = hn::And(hn::Xor(words, hn::ShiftRight<kDistance>(words)),
                                   hn::Set(hn::DFromV<Vector>(), mask));
  return hn::Xor(words, hn::Xor(differing, hn::ShiftLeft<kDistance>(differing)));
}

// Transposes each word as a matrix of 8 by 8 bits. It goes on to the end of a whole vector.
void transpose_bits(std::uint64_t* words, std::size_t count) {
  const hn::ScalableTag<std::uint64_t> d;
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto pairs = swap_bits<7>(hn::LoadU(d, words + i), 0x00AA00AA00AA00AA);
    hn::StoreU(swap_bits<28>(swap_bits<14>(pairs, 0x0000CCCC0000CCCC), 0x00000000F0F0F0F0), d,
               words + i);
  }
}

}  // namespace
}  // namespace blazarr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blazarr {
namespace {

HWY_EXPORT(shuffle_vectors);
HWY_EXPORT(unshuffle_vectors);
HWY_EXPORT(transpose_bits);

constexpr std::size_t kMaxVectorWidth = 16;

// Calls `move(element, byte)` for elements [begin, end), in tiles that stay in the cache.
template <class Move>
void for_each_byte(std::size_t begin, std::size_t end, std::size_t width, Move move) {
  constexpr std::size_t kTile = 256;
  for (; begin < end; begin += kTile) {
    const std::size_t tile_end = std::min(end, begin + kTile);
    for (std::size_t byte = 0; byte < width; ++byte) {
      for (std::size_t element = begin; element < tile_end; ++element) move(element, byte);
    }
  }
}

void shuffle_into(const std::byte* elements, std::size_t width, std::size_t count,
                  std::byte* planes, std::size_t stride) {
  if (width == 1) return copy_bytes({elements, count}, planes);
  const std::size_t done =
      HWY_DYNAMIC_DISPATCH(shuffle_vectors)(elements, width, count, planes, stride);
  for_each_byte(done, count, width, [=](std::size_t element, std::size_t byte) {
    planes[byte * stride + element] = elements[element * width + byte];
  });
}

// A bit shuffle is a byte shuffle, a transposition of every 8 bytes, and a shuffle of each plane as
// elements of 8 bytes. A tile of elements stays in the first cache through all three.
class BitTile {
 public:
  explicit BitTile(std::size_t width) : width_(width) {}

  std::size_t capacity() const { return sizeof words_ / width_ / 64 * 64; }
  std::byte* bytes() { return reinterpret_cast<std::byte*>(words_.data()); }
  void transpose(std::size_t count) {
    HWY_DYNAMIC_DISPATCH(transpose_bits)(words_.data(), count * width_ / 8);
  }

 private:
  std::size_t width_;
  alignas(64) std::array<std::uint64_t, 2048> words_ = {};
};

}  // namespace

void shuffle(const std::byte* elements, std::size_t width, std::size_t count, std::byte* planes) {
  shuffle_into(elements, width, count, planes, count);
}

void bitshuffle(const std::byte* elements, std::size_t width, std::size_t count,
                std::byte* planes) {
  BitTile tile(width);
  for (std::size_t first = 0; first < count; first += tile.capacity()) {
    const std::size_t size = std::min(tile.capacity(), count - first);
    shuffle(elements + first * width, width, size, tile.bytes());
    tile.transpose(size);
    for (std::size_t byte = 0; byte < width; ++byte) {
      shuffle_into(tile.bytes() + byte * size, 8, size / 8, planes + byte * count + first / 8,
                   count / 8);
    }
  }
}

void bitunshuffle(const std::byte* planes, std::size_t width, std::size_t count,
                  std::byte* elements) {
  BitTile tile(width);
  for (std::size_t first = 0; first < count; first += tile.capacity()) {
    const std::size_t size = std::min(tile.capacity(), count - first);
    for (std::size_t byte = 0; byte < width; ++byte) {
      unshuffle(planes + byte * count + first / 8, count / 8, 8, size / 8,
                tile.bytes() + byte * size);
    }
    tile.transpose(size);
    unshuffle(tile.bytes(), size, width, size, elements + first * width);
  }
}

void unshuffle(const std::byte* planes, std::size_t stride, std::size_t width, std::size_t count,
               std::byte* elements) {
  if (width <= kMaxVectorWidth) {
    std::array<const std::byte*, kMaxVectorWidth> starts = {};
    for (std::size_t byte = 0; byte < width; ++byte) starts[byte] = planes + byte * stride;
    unshuffle(std::span(starts).first(width), count, elements);
    return;
  }
  for_each_byte(0, count, width, [=](std::size_t element, std::size_t byte) {
    elements[element * width + byte] = planes[byte * stride + element];
  });
}

void unshuffle(std::span<const std::byte* const> planes, std::size_t count, std::byte* elements) {
  const std::size_t width = planes.size();
  if (width == 1) return copy_bytes({planes[0], count}, elements);
  const std::size_t done =
      HWY_DYNAMIC_DISPATCH(unshuffle_vectors)(planes.data(), width, count, elements);
  for_each_byte(done, count, width, [=](std::size_t element, std::size_t byte) {
    elements[element * width + byte] = planes[byte][element];
  });
}

}  // namespace blazarr
#endif  // HWY_ONCE
