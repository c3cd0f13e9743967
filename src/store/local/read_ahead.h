// Keeps the disk busy when files are not in the page cache, and costs nothing when they are: a
// thread that is about to wait for one item of a loop first asks the kernel for the next ones.
#pragma once

#include <atomic>

#include "base/function_ref.h"
#include "blazarr/store.h"

namespace blazarr {

class ReadAhead {
 public:
  // For a loop of `count` items. `ask(i)` must call `prefetch` on the bytes that item `i` will
  // read, of which there are usually `item_bytes`.
  ReadAhead(std::int64_t count, std::uint64_t item_bytes, FunctionRef<void(std::int64_t)> ask);

  // While it lives, this thread's reads of files belong to the item that `move_to` last named.
  class Position {
   public:
    explicit Position(ReadAhead& loop);
    Position(const Position&) = delete;
    Position& operator=(const Position&) = delete;
    ~Position();

    void move_to(std::int64_t item) { current_ = item; }

   private:
    friend class ReadAhead;

    ReadAhead& loop_;
    Position* outer_;
    std::int64_t current_ = 0;
    std::int64_t asked_end_ = 0;
  };

  // For `File::read`. If `is_wanted` says that this thread has a `Position`, it calls `before_wait`
  // when a read misses the page cache, and `give_up` when the file system cannot tell.
  static bool is_wanted();
  static void before_wait();
  static void give_up();

 private:
  std::int64_t count_;
  std::uint64_t item_bytes_;
  FunctionRef<void(std::int64_t)> ask_;
  // The end of the items that were last asked for, by any thread.
  std::atomic<std::int64_t> asked_end_ = 0;
};

// Has the kernel start to fetch `range`, if the snapshot is a file.
void prefetch(const Snapshot& snapshot, ByteRange range);

}  // namespace blazarr
