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

// A piece's axis, in the direction of one copy.
struct Walk {
  std::int64_t count;
  std::int64_t from_stride;
  std::int64_t to_stride;
  const std::int64_t* from_offsets;
  const std::int64_t* to_offsets;

  bool is_listed() const { return from_offsets != nullptr; }
};

using Walks = InlineVector<Walk, kMaxRank + 1>;

// `Size` is the run if that is a constant, and else 0.
template <std::size_t Size>
struct Mover {
  std::size_t run;

  void move(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, Size != 0 ? Size : run);
  }

  // The loop comes by value: stores through byte pointers would otherwise force reloading it.
  void along(const Walk walk, const std::byte* from, std::byte* to) const {
    if (walk.is_listed()) {
      for (std::int64_t i = 0; i < walk.count; ++i) {
        move(from + walk.from_offsets[i], to + walk.to_offsets[i]);
      }
    } else if (Size == 0) {
      copy_rows({.from = from,
                 .from_stride = walk.from_stride,
                 .to = to,
                 .to_stride = walk.to_stride,
                 .count = walk.count,
                 .size = run});
    } else {
      for (std::int64_t i = 0; i < walk.count; ++i) {
        move(from + i * walk.from_stride, to + i * walk.to_stride);
      }
    }
  }

  // For a transposition, tiles keep both sides' cache lines in use until they are finished.
  void in_tiles(const Walk outer, const Walk inner, const std::byte* from, std::byte* to) const {
    constexpr std::int64_t kTile = 32;
    for (std::int64_t top = 0; top < outer.count; top += kTile) {
      for (std::int64_t left = 0; left < inner.count; left += kTile) {
        Walk row = inner;
        row.count = std::min(kTile, inner.count - left);
        for (std::int64_t i = top; i < std::min(top + kTile, outer.count); ++i) {
          along(row, from + i * outer.from_stride + left * inner.from_stride,
                to + i * outer.to_stride + left * inner.to_stride);
        }
      }
    }
  }

  void nest(std::span<const Walk> walks, bool tiled, const std::byte* from, std::byte* to) const {
    if (walks.empty()) return move(from, to);
    const Walk walk = walks[0];
    if (walks.size() == 1) return along(walk, from, to);
    if (walks.size() == 2 && tiled) return in_tiles(walk, walks[1], from, to);
    for (std::int64_t i = 0; i < walk.count; ++i) {
      nest(walks.subspan(1), tiled,
           from + (walk.is_listed() ? walk.from_offsets[i] : i * walk.from_stride),
           to + (walk.is_listed() ? walk.to_offsets[i] : i * walk.to_stride));
    }
  }
};

// If the two sides run fastest along different loops, makes those the innermost: the source's, then
// the target's.
bool arrange_for_tiles(Walks& walks, std::int64_t run) {
  if (walks.size() < 2 || run >= kCacheLine || std::ranges::any_of(walks, &Walk::is_listed)) {
    return false;
  }
  const auto move_inward = [&](std::int64_t Walk::* stride, Walk* end) {
    Walk* fastest = std::ranges::min_element(walks.begin(), end, {},
                                             [&](const Walk& l) { return std::abs(l.*stride); });
    std::rotate(fastest, fastest + 1, end);
  };
  move_inward(&Walk::to_stride, walks.end());
  if (std::abs(walks.back().from_stride) < kCacheLine) return false;
  move_inward(&Walk::from_stride, walks.end() - 1);
  return true;
}

void copy(Walks walks, std::int64_t run, const std::byte* from, std::byte* to) {
  const bool tiled = arrange_for_tiles(walks, run);
  const auto size = static_cast<std::size_t>(run);
  switch (run) {
    case 1:
      return Mover<1>{size}.nest(walks, tiled, from, to);
    case 2:
      return Mover<2>{size}.nest(walks, tiled, from, to);
    case 4:
      return Mover<4>{size}.nest(walks, tiled, from, to);
    case 8:
      return Mover<8>{size}.nest(walks, tiled, from, to);
    case 16:
      return Mover<16>{size}.nest(walks, tiled, from, to);
    default:
      return Mover<0>{size}.nest(walks, tiled, from, to);
  }
}

// For work on the user's side alone, where the chunk's layout should not break up runs.
Piece in_user_order(Piece piece) {
  for (PieceAxis& axis : piece.axes) {
    if (axis.is_listed()) continue;
    if (axis.user_stride < 0) piece.user_offset += axis.in_user(axis.count - 1);
    axis.chunk_stride = axis.user_stride = std::abs(axis.user_stride);
  }
  piece.simplify();
  return piece;
}

void in_parts(const Piece& piece, FunctionRef<void(const Piece&)> work) {
  const std::int64_t parts = std::min(piece.bytes() / kBytesPerPart, piece.max_parts());
  if (parts < 2) return work(piece);
  parallel_for(parts, {}, [&](std::int64_t i, std::int64_t) { work(piece.part(i, parts)); });
}

}  // namespace

void copy_to_user(const Piece& piece, const std::byte* chunk, std::byte* user) {
  in_parts(piece, [&](const Piece& part) {
    Walks walks;
    for (const PieceAxis& a : part.axes) {
      walks.push_back({a.count, a.chunk_stride, a.user_stride, a.chunk_offsets, a.user_offsets});
    }
    copy(walks, part.run, chunk + part.chunk_offset, user + part.user_offset);
  });
}

void copy_to_chunk(const Piece& piece, const std::byte* user, std::byte* chunk) {
  const auto work = [&](const Piece& part) {
    Walks walks;
    for (const PieceAxis& a : part.axes) {
      walks.push_back({a.count, a.user_stride, a.chunk_stride, a.user_offsets, a.chunk_offsets});
    }
    copy(walks, part.run, user + part.user_offset, chunk + part.chunk_offset);
  };
  // A list may name an element twice, so its order must be kept.
  if (!piece.axes.empty() && piece.axes[0].is_listed()) return work(piece);
  in_parts(piece, work);
}

void fill_user(const Piece& piece, ByteSpan element, std::byte* user) {
  in_parts(in_user_order(piece), [&](const Piece& part) {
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
