// Builds the table of jobs for the kernel, and launches it.
#pragma once

#include "gpu/loop_nest.h"
#include "gpu/queue.h"

namespace blazarr::device {

// The jobs of one launch. They run concurrently, so none may touch what another writes. Pointers
// are device addresses, and each `element` is in host memory.
class KernelLaunch {
 public:
  // Each nest must stay alive until `launch` or `write_table`.
  void copy(const LoopNest& nest, const std::byte* from, std::byte* to);
  void fill(const LoopNest& nest, ByteSpan element, std::byte* to);

  // Sets the byte at `differs` unless all `size` bytes repeat `element`.
  void compare(const std::byte* from, std::size_t size, ByteSpan element, std::byte* differs);
  // Shuffles or unshuffles elements of `width` bytes, as `action` says.
  void rearrange(Action action, const std::byte* from, std::byte* to, std::size_t size,
                 std::size_t width);

  void launch(Queue& queue) const;

  // The table that `launch` uploads: the jobs, followed by the data that they point to. `address`
  // is where the table will be on the device.
  std::size_t table_size() const { return table_size_; }
  void write_table(std::byte* table, const std::byte* address) const;
  std::int64_t job_count() const { return std::ssize(entries_); }
  std::int64_t tile_count() const { return tile_count_; }

 private:
  struct Entry {
    Job job;
    const LoopNest* nest = nullptr;
    std::vector<std::byte> pattern = {};
  };

  void add(Entry entry);

  std::vector<Entry> entries_;
  std::size_t table_size_ = 0;
  std::int64_t tile_count_ = 0;
};

}  // namespace blazarr::device
