// Keeps the library usable in the child of a fork, whenever that fork happens.
//
// The child has only the thread that forked, so a `Mutex` that another thread held stays locked
// there for ever. The protocol is:
//
// - A fork waits until no thread holds a `LeafLock`, and for nothing else. So the child finds every
//   object that a `LeafLock` guards consistent and unlocked, and goes on using its copy. Examples
//   are handles, chunk caches, memory stores and kept outputs.
// - The child abandons every `per_process` object, without destroying it, and builds its own on
//   first use. Thread pools, the memory budget and idle connections live there.
// - The child closes every descriptor that is marked `ClosedInChild`. So it holds none of its
//   parent's file locks or half-written files.
// - Any other object that stands for work under way, such as a future, a stream writer or an
//   upload, remembers the `fork_generation()` in which it was made. In another generation it is
//   inherited. An inherited object may throw or do nothing, and may be destroyed. It must not lock
//   its `Mutex`, wait for a thread, close a descriptor that the fork has closed, or finish or undo
//   the parent's work.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace blazarr {

// Locks the object at an address, for a scope. Clang cannot check it, so say in a comment which
// members it guards.
//
// Unrelated objects share the underlying mutexes. So hold the lock briefly, and meanwhile take no
// other lock and run no foreign code, destructors included.
class LeafLock {
 public:
  explicit LeafLock(const void* object);

 private:
  std::lock_guard<std::mutex> guard_;
};

// Marks `descriptor` while this object lives. Destroy the object before closing the descriptor.
class ClosedInChild {
 public:
  explicit ClosedInChild(int descriptor);
  ClosedInChild(const ClosedInChild&) = delete;
  ClosedInChild& operator=(const ClosedInChild&) = delete;
  ~ClosedInChild();

 private:
  int descriptor_;
};

// A number that differs between a process and each child forked from it.
std::uint64_t fork_generation();

// This process's one `T`. It is never destroyed, since threads may still use it during exit.
template <class T>
T& per_process() {
  struct Instance {
    std::uint64_t generation = fork_generation();
    T value;
  };
  static std::atomic<Instance*> current;
  Instance* instance = current.load(std::memory_order_acquire);
  if (instance != nullptr && instance->generation == fork_generation()) return instance->value;
  auto fresh = std::make_unique<Instance>();
  return current.compare_exchange_strong(instance, fresh.get()) ? fresh.release()->value
                                                                : instance->value;
}

}  // namespace blazarr
