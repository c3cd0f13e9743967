#include "runtime/scratch.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else  // Clang has it in a package of its own
#define ASAN_POISON_MEMORY_REGION(address, size) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) static_cast<void>(0)
#endif

#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "os/memory.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::size_t kLeastBlock = 64 * kKiB;
constexpr std::size_t kMaxBlocks = 16;

constinit std::atomic<std::uint64_t> kept_bytes;

// One thread's idle blocks, from the smallest to the largest.
class FreeList {
 public:
  FreeList() { blocks_.reserve(kMaxBlocks + 1); }
  FreeList(const FreeList&) = delete;
  FreeList& operator=(const FreeList&) = delete;
  ~FreeList() {
    while (!blocks_.empty()) free(std::prev(blocks_.end()));
    kept_bytes -= counted_;
  }

  MutableByteSpan take(std::size_t size) {
    const auto fitting = first_fit(size);
    if (fitting == blocks_.end()) {
      // Rounding up lets chunks of similar encoded sizes share a block. The largest block, which
      // was too small, is freed, or growing sizes would leave a trail of unused blocks.
      if (!blocks_.empty() && blocks_.back().size() > kLeastBlock) free(std::prev(blocks_.end()));
      return map_pages(std::max(kLeastBlock, saturating_add(size, size / 8)));
    }
    const MutableByteSpan block = *fitting;
    blocks_.erase(fitting);
    bytes_ -= block.size();
    ASAN_UNPOISON_MEMORY_REGION(block.data(), block.size());
    return block;
  }

  void put(MutableByteSpan block) {
    if (block.empty()) return;
    ASAN_POISON_MEMORY_REGION(block.data(), block.size());
    blocks_.insert(first_fit(block.size()), block);
    bytes_ += block.size();
    if (blocks_.size() > kMaxBlocks) free(blocks_.begin());
  }

  void trim() {
    if (bytes_ == counted_) return;
    const std::uint64_t others = kept_bytes - counted_;
    while (!blocks_.empty() && others + bytes_ > setting::memory() / 4) {
      free(std::prev(blocks_.end()));
    }
    kept_bytes += bytes_ - counted_;
    counted_ = bytes_;
  }

 private:
  using Blocks = std::vector<MutableByteSpan>;

  Blocks::iterator first_fit(std::size_t size) {
    return std::ranges::find_if(blocks_, [&](MutableByteSpan b) { return b.size() >= size; });
  }

  void free(Blocks::iterator block) {
    bytes_ -= block->size();
    ASAN_UNPOISON_MEMORY_REGION(block->data(), block->size());
    unmap_pages(*block);
    blocks_.erase(block);
  }

  Blocks blocks_;
  std::uint64_t bytes_ = 0;
  // This list's share of `kept_bytes`: its size when it was last trimmed.
  std::uint64_t counted_ = 0;
};

FreeList& free_list() { return per_thread<FreeList>(); }

}  // namespace

Scratch::~Scratch() {
  if (!block_.empty()) free_list().put(block_);
}

MutableByteSpan Scratch::grow(std::size_t size, std::size_t used) {
  if (size > block_.size()) {
    const MutableByteSpan larger = free_list().take(size);
    copy_bytes(block_.first(used), larger.data());
    free_list().put(block_);
    block_ = larger;
  }
  held_.set(size);
  // This lets AddressSanitizer see an overrun, as it would in memory from malloc.
  ASAN_UNPOISON_MEMORY_REGION(block_.data(), size);
  ASAN_POISON_MEMORY_REGION(block_.data() + size, block_.size() - size);
  return block_.first(size);
}

void trim_scratch() { free_list().trim(); }

std::uint64_t kept_scratch_bytes() { return kept_bytes; }

}  // namespace blazarr
