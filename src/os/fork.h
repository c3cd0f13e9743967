// What makes the library usable in the child of a fork that happened at any moment.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace blazarr {

// Guards an object that outlives a fork, such as a handle or a memory store. A fork waits until no
// thread holds one, so the child finds the object consistent and unlocked.
//
// Objects share these mutexes: hold one briefly, and take no other lock and run no foreign code
// (destructors included) meanwhile.
class LeafLock {
 public:
  explicit LeafLock(const void* object);

 private:
  std::lock_guard<std::mutex> guard_;
};

// While it lives, a forked child closes `descriptor`, and so holds none of its parent's file locks.
// Destroy it before closing the descriptor.
class ClosedInChild {
 public:
  explicit ClosedInChild(int descriptor);
  ClosedInChild(const ClosedInChild&) = delete;
  ClosedInChild& operator=(const ClosedInChild&) = delete;
  ~ClosedInChild();

 private:
  int descriptor_;
};

// Differs between a process and each child forked from it.
std::uint64_t fork_generation();

// This process's one `T`: threads, and whatever they lock. A forked child abandons its parent's and
// builds its own. It is never destroyed, since threads may still use it while the process exits.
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
