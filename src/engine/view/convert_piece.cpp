#include "engine/view/convert_piece.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "kernel/copy.h"

namespace blazarr {
namespace {

constexpr auto kBlockLength = static_cast<std::int64_t>(ViewStep::kBlock);
// Shorter rows are gathered into blocks, since each call of the converter has a cost.
constexpr std::int64_t kLeastRow = 24;

using BlockBytes = std::array<std::byte, ViewStep::kBlock * ViewStep::kMaxItemSize>;
using BlockOffsets = std::array<std::int64_t, ViewStep::kBlock>;

}  // namespace

Piece with_item_size(Piece piece, std::size_t item_size) {
  if (piece.run > piece.item_size) {
    piece.axes.push_back(
        PieceAxis::strided(piece.run / piece.item_size, piece.item_size, piece.item_size));
  }
  piece.item_size = piece.run = static_cast<std::int64_t>(item_size);
  return piece;
}

void ChunkConverter::convert(const Piece& piece, std::byte* user) const {
  for_each_part(piece, [&](const Piece& part) {
    Piece outer = with_item_size(part, converter_.stored_size());
    PieceAxis row = PieceAxis::strided(1, 0, 0);
    if (!outer.axes.empty()) {
      row = outer.axes.back();
      outer.axes.pop_back();
    }
    const bool has_no_gaps = !row.is_listed() && row.chunk_stride == outer.item_size &&
                             std::cmp_equal(row.user_stride, converter_.dtype().size());
    if (has_no_gaps && row.count >= kLeastRow) {
      convert_rows(outer, row, user);
    } else {
      convert_scattered(outer, row, user);
    }
  });
}

void ChunkConverter::convert_rows(const Piece& outer, const PieceAxis& row, std::byte* user) const {
  BlockBytes fills;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read
  if (chunk_ == nullptr) fill(std::span(fills).first(kBlockLength * fill_.size()), fill_);
  outer.for_each_run([&](std::int64_t in_chunk, std::int64_t in_user) {
    for (std::int64_t first = 0; first < row.count; first += kBlockLength) {
      const std::int64_t offset = in_chunk + first * row.chunk_stride;
      const std::size_t size = std::min(kBlockLength, row.count - first) * row.chunk_stride;
      converter_.apply({chunk_ != nullptr ? chunk_ + offset : fills.data(), size},
                       user + in_user + first * row.user_stride,
                       [&](DimsView strides, std::span<std::int64_t> entries) {
                         list_entries(offset, strides, entries);
                       });
    }
  });
}

void ChunkConverter::convert_scattered(const Piece& outer, const PieceAxis& row,
                                       std::byte* user) const {
  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): written before they are read
  BlockOffsets sources;
  BlockOffsets targets;
  BlockBytes converted;
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  std::size_t count = 0;
  const auto flush = [&] {
    convert_listed(std::span(sources).first(count), converted.data());
    with_constant_size(converter_.dtype().size(), [&](auto size) {
      for (std::size_t i = 0; i < count; ++i)
        std::memcpy(user + targets[i], &converted[i * size], size);
    });
    count = 0;
  };
  outer.for_each_run([&](std::int64_t in_chunk, std::int64_t in_user) {
    for (std::int64_t i = 0; i < row.count; ++i) {
      sources[count] = in_chunk + row.in_chunk(i);
      targets[count] = in_user + row.in_user(i);
      if (++count == sources.size()) flush();
    }
  });
  if (count > 0) flush();
}

void ChunkConverter::convert_listed(std::span<const std::int64_t> offsets, std::byte* to) const {
  BlockBytes gathered;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read
  const MutableByteSpan stored = std::span(gathered).first(offsets.size() * fill_.size());
  if (chunk_ == nullptr) {
    fill(stored, fill_);
  } else {
    with_constant_size(fill_.size(), [&](auto size) {
      for (std::size_t i = 0; i < offsets.size(); ++i)
        std::memcpy(&stored[i * size], chunk_ + offsets[i], size);
    });
  }
  converter_.apply(stored, to, [&](DimsView strides, std::span<std::int64_t> entries) {
    for (std::size_t i = 0; i < offsets.size(); ++i) entries[i] = entry_at(offsets[i], strides);
  });
}

std::int64_t ChunkConverter::entry_at(std::int64_t offset, DimsView strides) const {
  std::int64_t entry = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0) continue;
    const std::int64_t within =
        (offset + skipped_) / placement_->strides[axis] % placement_->shape[axis];
    entry += (layout_.chunks[axis].start(placement_->position[axis]) + within) * strides[axis];
  }
  return entry;
}

void ChunkConverter::list_entries(std::int64_t offset, DimsView strides,
                                  std::span<std::int64_t> entries) const {
  const auto item_size = static_cast<std::int64_t>(converter_.stored_size());
  // Along the chunk, the entry changes by `step` after each `stretch` elements until `line` ends,
  // and all repeats after `period`. All three count elements.
  std::int64_t step = 0;
  std::int64_t stretch = INT64_MAX;
  std::int64_t line = INT64_MAX;
  std::int64_t period = 1;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0 || placement_->shape[axis] == 1) continue;
    const std::int64_t apart = placement_->strides[axis] / item_size;
    period = std::max(period, apart * placement_->shape[axis]);
    if (apart > stretch) continue;
    std::tie(step, stretch, line) =
        std::tuple(strides[axis], apart, apart * placement_->shape[axis]);
  }
  const std::int64_t first = (offset + skipped_) / item_size;
  const std::int64_t count = std::min(std::ssize(entries), period);
  for (std::int64_t i = 0; i < count;) {
    std::int64_t entry = entry_at(offset + i * item_size, strides);
    std::int64_t left = stretch - (first + i) % stretch;
    for (const std::int64_t end = i + std::min(count - i, line - (first + i) % line); i < end;
         ++i) {
      entries[i] = entry;
      if (--left == 0) std::tie(entry, left) = std::tuple(entry + step, stretch);
    }
  }
  const MutableByteSpan all = std::as_writable_bytes(entries);
  for (std::size_t done = count * sizeof(std::int64_t); done < all.size(); done *= 2) {
    std::memcpy(&all[done], all.data(), std::min(done, all.size() - done));
  }
}

}  // namespace blazarr
