#include "kernel/copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"
#include "kernel/copy_rows.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

constexpr std::int64_t kBytesPerPart = 2 * kMiB;
constexpr std::int64_t kCacheLine = 64;

// A piece's axis, with its two sides named as source and target.
struct CopyAxis {
  std::int64_t count;
  std::int64_t from_stride;
  std::int64_t to_stride;
  const std::int64_t* from_offsets;
  const std::int64_t* to_offsets;

  bool is_listed() const { return from_offsets != nullptr; }
};

using CopyAxes = InlineVector<CopyAxis, kMaxRank + 1>;

// Copies runs of `run` bytes. `Size` is the same number as a constant, or 0 for any other size.
template <std::size_t Size>
struct RunCopier {
  std::size_t run;

  void move(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, Size != 0 ? Size : run);
  }

  // `axis` is passed by value: stores through byte pointers would otherwise force reloading it.
  void along(const CopyAxis axis, const std::byte* from, std::byte* to) const {
    if (axis.is_listed()) {
      for (std::int64_t i = 0; i < axis.count; ++i) {
        move(from + axis.from_offsets[i], to + axis.to_offsets[i]);
      }
    } else if (Size == 0) {
      copy_rows({.from = from,
                 .from_stride = axis.from_stride,
                 .to = to,
                 .to_stride = axis.to_stride,
                 .count = axis.count,
                 .size = run});
    } else {
      for (std::int64_t i = 0; i < axis.count; ++i) {
        move(from + i * axis.from_stride, to + i * axis.to_stride);
      }
    }
  }

  // For a transposition, tiles keep both sides' cache lines in use until they are finished.
  void in_tiles(const CopyAxis outer, const CopyAxis inner, const std::byte* from,
                std::byte* to) const {
    constexpr std::int64_t kTile = 32;
    for (std::int64_t top = 0; top < outer.count; top += kTile) {
      for (std::int64_t left = 0; left < inner.count; left += kTile) {
        CopyAxis row = inner;
        row.count = std::min(kTile, inner.count - left);
        for (std::int64_t i = top; i < std::min(top + kTile, outer.count); ++i) {
          along(row, from + i * outer.from_stride + left * inner.from_stride,
                to + i * outer.to_stride + left * inner.to_stride);
        }
      }
    }
  }

  void nest(std::span<const CopyAxis> axes, bool tiled, const std::byte* from,
            std::byte* to) const {
    if (axes.empty()) return move(from, to);
    const CopyAxis axis = axes[0];
    if (axes.size() == 1) return along(axis, from, to);
    if (axes.size() == 2 && tiled) return in_tiles(axis, axes[1], from, to);
    for (std::int64_t i = 0; i < axis.count; ++i) {
      nest(axes.subspan(1), tiled,
           from + (axis.is_listed() ? axis.from_offsets[i] : i * axis.from_stride),
           to + (axis.is_listed() ? axis.to_offsets[i] : i * axis.to_stride));
    }
  }
};

// Returns whether the copy is a transposition, in which source and target vary fastest along
// different axes. If so, the last two axes become the source's fastest and then the target's.
bool arrange_for_tiles(CopyAxes& axes, std::int64_t run) {
  if (axes.size() < 2 || run >= kCacheLine || std::ranges::any_of(axes, &CopyAxis::is_listed)) {
    return false;
  }
  const auto move_inward = [&](std::int64_t CopyAxis::* stride, CopyAxis* end) {
    CopyAxis* fastest = std::ranges::min_element(
        axes.begin(), end, {}, [&](const CopyAxis& l) { return std::abs(l.*stride); });
    std::rotate(fastest, fastest + 1, end);
  };
  move_inward(&CopyAxis::to_stride, axes.end());
  if (std::abs(axes.back().from_stride) < kCacheLine) return false;
  move_inward(&CopyAxis::from_stride, axes.end() - 1);
  return true;
}

void copy(CopyAxes axes, std::int64_t run, const std::byte* from, std::byte* to) {
  const bool tiled = arrange_for_tiles(axes, run);
  const auto size = static_cast<std::size_t>(run);
  switch (run) {
    case 1:
      return RunCopier<1>{size}.nest(axes, tiled, from, to);
    case 2:
      return RunCopier<2>{size}.nest(axes, tiled, from, to);
    case 4:
      return RunCopier<4>{size}.nest(axes, tiled, from, to);
    case 8:
      return RunCopier<8>{size}.nest(axes, tiled, from, to);
    case 16:
      return RunCopier<16>{size}.nest(axes, tiled, from, to);
    default:
      return RunCopier<0>{size}.nest(axes, tiled, from, to);
  }
}

// Rearranges a piece for work that touches only the user's memory, so that the chunk's layout does
// not break up runs.
Piece in_user_order(Piece piece) {
  for (PieceAxis& axis : piece.axes) {
    if (axis.is_listed()) continue;
    if (axis.user_stride < 0) piece.user_offset += axis.in_user(axis.count - 1);
    axis.chunk_stride = axis.user_stride = std::abs(axis.user_stride);
  }
  piece.simplify();
  return piece;
}

}  // namespace

void for_each_part(const Piece& piece, FunctionRef<void(const Piece&)> work) {
  const std::int64_t parts = std::min(piece.bytes() / kBytesPerPart, piece.max_parts());
  if (parts < 2) return work(piece);
  parallel_for(parts, {}, [&](std::int64_t i, std::int64_t) { work(piece.part(i, parts)); });
}

void copy_to_user(const Piece& piece, const std::byte* chunk, std::byte* user) {
  for_each_part(piece, [&](const Piece& part) {
    CopyAxes axes;
    for (const PieceAxis& a : part.axes) {
      axes.push_back({a.count, a.chunk_stride, a.user_stride, a.chunk_offsets, a.user_offsets});
    }
    copy(axes, part.run, chunk + part.chunk_offset, user + part.user_offset);
  });
}

void copy_to_chunk(const Piece& piece, const std::byte* user, std::byte* chunk) {
  const auto work = [&](const Piece& part) {
    CopyAxes axes;
    for (const PieceAxis& a : part.axes) {
      axes.push_back({a.count, a.user_stride, a.chunk_stride, a.user_offsets, a.chunk_offsets});
    }
    copy(axes, part.run, user + part.user_offset, chunk + part.chunk_offset);
  };
  // A list may name an element twice, so its order must be kept.
  if (!piece.axes.empty() && piece.axes[0].is_listed()) return work(piece);
  for_each_part(piece, work);
}

void fill_user(const Piece& piece, ByteSpan element, std::byte* user) {
  for_each_part(in_user_order(piece), [&](const Piece& part) {
    const std::byte* first = nullptr;
    part.for_each_run([&](std::int64_t, std::int64_t offset) {
      const MutableByteSpan run(user + offset, part.run);
      if (first == nullptr) {
        fill(run, element);
        first = run.data();
      } else {
        std::memmove(run.data(), first, run.size());
      }
    });
  });
}

void fill(MutableByteSpan memory, ByteSpan element) {
  if (memory.empty()) return;
  if (is_filled_with(element, element.first(1))) {
    std::memset(memory.data(), std::to_integer<int>(element[0]), memory.size());
    return;
  }
  // Doubles a pattern up to a size that stays in the first-level cache, then repeats that.
  std::memcpy(memory.data(), element.data(), element.size());
  std::size_t pattern = element.size();
  for (std::size_t done = pattern; done < memory.size();) {
    const std::size_t size = std::min(pattern, memory.size() - done);
    std::memcpy(memory.data() + done, memory.data(), size);
    done += size;
    if (pattern < 8 * kKiB) pattern = done;
  }
}

bool is_filled_with(ByteSpan memory, ByteSpan element) {
  const std::size_t size = element.size();
  return std::memcmp(memory.data(), element.data(), size) == 0 &&
         std::memcmp(memory.data(), memory.data() + size, memory.size() - size) == 0;
}

}  // namespace blazarr
