#include "runtime/arena.h"

#include "base/arithmetic.h"
#include "os/memory.h"

namespace blazarr {
namespace {

std::size_t padded(std::size_t size) {
  constexpr std::size_t kAlignment = 16;
  return ceil_divide(size, kAlignment) * kAlignment;
}

}  // namespace

Arena::Arena(std::size_t capacity) {
  if (capacity == 0) return;
  pages_ = map_pages(capacity, true);
  add_gap(0, capacity);
}

Arena::~Arena() { unmap_pages(pages_); }

MutableByteSpan Arena::allocate(std::size_t size) {
  const auto best = gaps_by_size_.lower_bound({padded(size), 0});
  if (best == gaps_by_size_.end()) return {};
  const auto [gap_size, offset] = *best;
  remove_gap(offset, gap_size);
  if (gap_size > padded(size)) add_gap(offset + padded(size), gap_size - padded(size));
  used_ += padded(size);
  return pages_.subspan(offset, size);
}

void Arena::free(MutableByteSpan block) {
  if (block.empty()) return;
  auto offset = static_cast<std::size_t>(block.data() - pages_.data());
  std::size_t size = padded(block.size());
  used_ -= size;
  if (const auto after = gap_sizes_.find(offset + size); after != gap_sizes_.end()) {
    size += after->second;
    remove_gap(after->first, after->second);
  }
  if (const auto after = gap_sizes_.lower_bound(offset); after != gap_sizes_.begin()) {
    const auto [before_offset, before_size] = *std::prev(after);
    if (before_offset + before_size == offset) {
      remove_gap(before_offset, before_size);
      offset = before_offset;
      size += before_size;
    }
  }
  add_gap(offset, size);
}

void Arena::release_if_unused() {
  if (used_ == 0) discard_pages(pages_);
}

void Arena::add_gap(std::size_t offset, std::size_t size) {
  gap_sizes_.emplace(offset, size);
  gaps_by_size_.emplace(size, offset);
}

void Arena::remove_gap(std::size_t offset, std::size_t size) {
  gap_sizes_.erase(offset);
  gaps_by_size_.erase({size, offset});
}

}  // namespace blazarr
