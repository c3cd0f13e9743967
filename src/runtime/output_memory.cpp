#include "runtime/output_memory.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "os/fork.h"
#include "os/memory.h"
#include "runtime/budget.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

constexpr std::size_t kMaxKeptBlocks = 64;

// A freed output. If it is larger than the budget allows, only its first `resident` bytes keep
// their memory.
struct KeptBlock {
  MutableByteSpan pages;
  std::size_t resident = 0;
};

// Its `LeafLock` guards `blocks_` and changes to `resident_`.
class KeptOutputs {
 public:
  // Returns an empty span if no block is close to that size.
  MutableByteSpan take(std::size_t size) {
    const LeafLock lock(this);
    const auto newest = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const KeptBlock& block) {
      return size <= block.pages.size() && block.pages.size() <= size + size / 8 + kHugePage;
    });
    if (newest == blocks_.rend()) return {};
    const KeptBlock block = *newest;
    blocks_.erase(std::next(newest).base());
    resident_ -= block.resident;
    return block.pages;
  }

  void keep(KeptBlock block) {
    const LeafLock lock(this);
    blocks_.push_back(block);
    resident_ += block.resident;
  }

  void trim_to(std::size_t limit) {
    while (true) {
      MutableByteSpan oldest;
      {
        const LeafLock lock(this);
        if (resident_ <= limit && blocks_.size() <= kMaxKeptBlocks) return;
        oldest = blocks_.front().pages;
        resident_ -= blocks_.front().resident;
        blocks_.erase(blocks_.begin());
      }
      unmap_pages(oldest);
    }
  }

  std::size_t resident() const { return resident_; }

 private:
  std::vector<KeptBlock> blocks_;
  std::atomic<std::size_t> resident_ = 0;
};

// Never destroyed: outputs may be freed while the process exits.
KeptOutputs& kept_outputs() {
  static auto* const kept = new KeptOutputs;
  return *kept;
}

std::size_t budget_for_outputs() {
  const std::uint64_t unreserved = unreserved_bytes();
  return unreserved - std::min(unreserved, kept_scratch_bytes());
}

}  // namespace

OutputMemory::OutputMemory(std::size_t size) : block_(kept_outputs().take(size)) {
  if (!block_.empty()) return;
  // Kept blocks of other sizes are freed first, so that they do not add to this read's peak.
  const std::size_t resident = kept_outputs().resident();
  kept_outputs().trim_to(resident - std::min(resident, size));
  block_ = map_pages(size);
}

OutputMemory::~OutputMemory() {
  // A quarter stays free, or the next read's own reservation would evict the block it could use.
  const std::size_t limit = budget_for_outputs() / 4 * 3 / kHugePage * kHugePage;
  const std::size_t resident = std::min(block_.size(), limit);
  discard_pages(block_.subspan(resident));
  kept_outputs().keep({.pages = block_, .resident = resident});
  kept_outputs().trim_to(limit);
}

void trim_output_memory() {
  const std::size_t limit = budget_for_outputs();
  if (kept_outputs().resident() > limit) kept_outputs().trim_to(limit);
}

}  // namespace blazarr
