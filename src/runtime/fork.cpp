#include "runtime/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <array>

namespace blazarr {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

constexpr unsigned kStripeBits = 5;
constinit std::array<Stripe, 1U << kStripeBits> stripes;

// A flag per descriptor, so that marking one takes no lock. Beyond the table, a lock's owner still
// releases it for everyone when it unlocks.
constinit std::array<std::atomic<bool>, 1U << 16U> closed_in_child;
constinit std::atomic<std::uint64_t> generation;

void lock_stripes() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_stripes() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

void enter_child() {
  unlock_stripes();
  ++generation;
  for (std::size_t descriptor = 0; descriptor < closed_in_child.size(); ++descriptor) {
    if (closed_in_child[descriptor].load(std::memory_order_relaxed)) {
      closed_in_child[descriptor] = false;
      ::close(static_cast<int>(descriptor));
    }
  }
}

[[gnu::constructor]] void install_fork_handlers() {
  pthread_atfork(lock_stripes, unlock_stripes, enter_child);
}

void mark(int descriptor, bool close) {
  const auto index = static_cast<std::size_t>(descriptor);
  if (index < closed_in_child.size()) {
    closed_in_child[index].store(close, std::memory_order_release);
  }
}

std::mutex& stripe_of(const void* object) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const auto hash = reinterpret_cast<std::uintptr_t>(object) * kGoldenRatio;
  return stripes[hash >> (64 - kStripeBits)].mutex;
}

}  // namespace

LeafLock::LeafLock(const void* object) : guard_(stripe_of(object)) {}

ClosedInChild::ClosedInChild(int descriptor) : descriptor_(descriptor) { mark(descriptor_, true); }

ClosedInChild::~ClosedInChild() { mark(descriptor_, false); }

std::uint64_t fork_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace blazarr
