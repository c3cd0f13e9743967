#pragma once

#include "gpu/loop_nest.h"
#include "gpu/queue.h"

namespace blazarr::device {

// Gathers the jobs of one launch of the kernel. They run at once, so none may touch what another
// writes. Addresses are the device's, and elements are on the host.
class Program {
 public:
  // The nests must last until the table is made.
  void copy(const Nest& nest, const std::byte* from, std::byte* to);
  void fill(const Nest& nest, ByteSpan element, std::byte* to);

  // Sets the byte at `differs` unless all `size` bytes repeat `element`.
  void compare(const std::byte* from, std::size_t size, ByteSpan element, std::byte* differs);
  // `action` is to shuffle or to unshuffle elements of `width` bytes.
  void rearrange(Action action, const std::byte* from, std::byte* to, std::size_t size,
                 std::size_t width);

  void launch(Queue& queue) const;

  // What `launch` sends: the jobs, and then what they point to, for when all that is at `address`.
  std::size_t table_size() const { return table_size_; }
  void write_table(std::byte* table, const std::byte* address) const;
  std::int64_t job_count() const { return std::ssize(entries_); }
  std::int64_t tile_count() const { return tile_count_; }

 private:
  struct Entry {
    Job job;
    const Nest* nest = nullptr;
    std::vector<std::byte> pattern = {};
  };

  void add(Entry entry);

  std::vector<Entry> entries_;
  std::size_t table_size_ = 0;
  std::int64_t tile_count_ = 0;
};

}  // namespace blazarr::device
