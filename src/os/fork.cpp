#include "os/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <array>

namespace blazarr {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

constexpr unsigned kStripeBits = 9;
constinit std::array<Stripe, 1U << kStripeBits> stripes;

// There is a flag for each descriptor, so that marking one takes no lock. A descriptor beyond the
// table stays open in a child, but the parent's explicit unlock still releases its file lock.
constinit std::array<std::atomic<bool>, 1U << 16U> closed_in_child;
constinit std::atomic<std::uint64_t> generation;

// Holding all the stripes would be more locks than ThreadSanitizer can follow. So a fork raises
// this flag, and then waits for each stripe's holder to leave.
constinit std::atomic<bool> is_forking;
constinit std::mutex fork_mutex;

void begin_fork() {
  fork_mutex.lock();
  is_forking = true;
  for (Stripe& stripe : stripes) const std::lock_guard wait_for_holder(stripe.mutex);
}

void end_fork() {
  is_forking = false;
  fork_mutex.unlock();
}

void enter_child() {
  // Another thread may have held a stripe for the moment that it took to see `is_forking`.
  for (Stripe& stripe : stripes) std::construct_at(&stripe);
  end_fork();
  ++generation;
  for (std::size_t descriptor = 0; descriptor < closed_in_child.size(); ++descriptor) {
    if (closed_in_child[descriptor].load(std::memory_order_relaxed)) {
      closed_in_child[descriptor] = false;
      ::close(static_cast<int>(descriptor));
    }
  }
}

[[gnu::constructor]] void install_fork_handlers() {
  pthread_atfork(begin_fork, end_fork, enter_child);
}

void mark(int descriptor, bool close) {
  const auto index = static_cast<std::size_t>(descriptor);
  if (index < closed_in_child.size()) {
    closed_in_child[index].store(close, std::memory_order_release);
  }
}

std::mutex& lock_stripe_of(const void* object) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const auto hash = reinterpret_cast<std::uintptr_t>(object) * kGoldenRatio;
  std::mutex& stripe = stripes[hash >> (64 - kStripeBits)].mutex;
  while (true) {
    stripe.lock();
    if (!is_forking) return stripe;
    stripe.unlock();
    const std::lock_guard wait_for_fork(fork_mutex);
  }
}

}  // namespace

LeafLock::LeafLock(const void* object) : guard_(lock_stripe_of(object), std::adopt_lock) {}

ClosedInChild::ClosedInChild(int descriptor) : descriptor_(descriptor) { mark(descriptor_, true); }

ClosedInChild::~ClosedInChild() { mark(descriptor_, false); }

std::uint64_t fork_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace blazarr
