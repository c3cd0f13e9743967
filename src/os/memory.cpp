#include "os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "base/arithmetic.h"

namespace blazarr {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

std::size_t distance_to_multiple(const std::byte* address, std::size_t alignment) {
  return -reinterpret_cast<std::uintptr_t>(address) % alignment;
}

}  // namespace

MutableByteSpan map_pages(std::size_t size, bool sparse) {
  if (size > SIZE_MAX / 2) throw std::bad_alloc();
  const std::size_t alignment = size >= kHugePage ? kHugePage : page_size();
  size = ceil_divide(size, alignment) * alignment;
  const std::size_t padded = size + alignment - page_size();
  void* const mapped = mmap(nullptr, padded, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0), -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const MutableByteSpan all(static_cast<std::byte*>(mapped), padded);
  const std::size_t lead = distance_to_multiple(all.data(), alignment);
  unmap_pages(all.first(lead));
  unmap_pages(all.subspan(lead + size));
  prefer_huge_pages(all.subspan(lead, size));
  return all.subspan(lead, size);
}

void unmap_pages(MutableByteSpan pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
}

void prefer_huge_pages(MutableByteSpan memory) {
  const std::size_t lead = distance_to_multiple(memory.data(), kHugePage);
  if (memory.size() < lead + kHugePage) return;
  madvise(memory.data() + lead, (memory.size() - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

void discard_pages(MutableByteSpan pages) {
  if (!pages.empty()) madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

void populate_pages(MutableByteSpan memory) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE; a kernel before 5.14 just declines
  const std::size_t lead = distance_to_multiple(memory.data(), page_size());
  if (lead < memory.size()) madvise(memory.data() + lead, memory.size() - lead, kPopulateWrite);
}

}  // namespace blazarr
