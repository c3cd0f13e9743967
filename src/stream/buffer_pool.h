// The memory that rows are gathered in. It is reused, since page faults cost more than the copy.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "blazarr/common.h"

namespace blazarr {

// Thread-safe. The pool must outlive its buffers.
class BufferPool {
 public:
  struct Return {
    BufferPool* pool;
    std::size_t size;

    void operator()(std::byte* memory) const { pool->keep(memory, size); }
  };
  using Buffer = std::unique_ptr<std::byte, Return>;

  // Idle buffers are freed as far as that keeps all buffers within `limit` bytes.
  explicit BufferPool(std::uint64_t limit) : limit_(limit) {}

  Buffer take(std::size_t size);
  void free_idle();

 private:
  struct Free {
    void operator()(std::byte* memory) const;
  };
  using Memory = std::unique_ptr<std::byte, Free>;

  void keep(std::byte* memory, std::size_t size);
  void free_idle_down_to(std::uint64_t bytes) REQUIRES(mutex_);

  std::uint64_t limit_;
  Mutex mutex_;
  std::uint64_t allocated_ GUARDED_BY(mutex_) = 0;
  std::map<std::size_t, std::vector<Memory>> idle_ GUARDED_BY(mutex_);
};

}  // namespace blazarr
