#include <atomic>
#include <memory>

#include "blazarr/view.h"

namespace blazarr {

struct StringPool::Block {
  std::unique_ptr<char[]> characters;  // NOLINT(*-avoid-c-arrays): a vector would zero them
  Block* older = nullptr;
};

StringPool::StringPool() = default;

StringPool::~StringPool() {
  while (newest_ != nullptr) newest_ = std::unique_ptr<Block>(newest_)->older;
}

char* StringPool::allocate(std::size_t size) {
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  auto* block = new Block{.characters = std::make_unique_for_overwrite<char[]>(size)};
  const std::atomic_ref newest(newest_);
  while (!newest.compare_exchange_weak(block->older, block)) {
  }
  return block->characters.get();
}

}  // namespace blazarr
