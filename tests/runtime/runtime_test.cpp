#include "blazarr/runtime.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <latch>
#include <random>
#include <thread>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/limits.h"
#include "runtime/arena.h"
#include "runtime/background.h"
#include "runtime/output_memory.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "support/scoped_settings.h"

namespace blazarr {
namespace {

void for_each_item(std::int64_t count, const ParallelOptions& options,
                   FunctionRef<void(std::int64_t)> body) {
  parallel_for(count, options, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) body(i);
  });
}

[[noreturn]] void run_until_stopped() {
  while (true) {
    checkpoint();
    std::this_thread::yield();
  }
}

TEST(ParallelFor, NestedLoopsOfSeveralCallersDoEachItemOnce) {
  for (const int threads : {1, 2, 16}) {
    const ScopedSettings scope({.threads = threads});
    std::vector<int> visits(std::size_t{4} * 50 * 70);
    std::vector<std::jthread> callers;
    callers.reserve(4);
    for (std::int64_t caller = 0; caller < 4; ++caller) {
      callers.emplace_back([&, caller] {
        for_each_item(50, {.max_grain = 4}, [&](std::int64_t i) {
          for_each_item(70, {}, [&](std::int64_t j) { ++visits[(caller * 50 + i) * 70 + j]; });
        });
      });
    }
    callers.clear();
    EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
  }
}

TEST(ParallelFor, UsesAllThreadsAndTheFirstFailureStopsThem) {
  const ScopedSettings scope({.threads = 4});
  std::latch all_inside(4);
  const auto body = [&](std::int64_t i) {
    all_inside.arrive_and_wait();
    if (i == 2) throw LimitError("first");
    run_until_stopped();
  };
  EXPECT_THROW(for_each_item(4, {}, body), LimitError);
}

TEST(ParallelFor, ThreadsBeyondTheCoresJoinWorkThatBlocks) {
  const int threads = 2 * available_cores() + 30;
  const ScopedSettings scope({.threads = threads});
  std::latch all_inside(threads);
  std::atomic<int> passed = 0;
  for_each_item(1, {}, [&](std::int64_t) {
    for_each_item(threads, {}, [&](std::int64_t) {
      all_inside.arrive_and_wait();
      ++passed;
    });
  });
  EXPECT_EQ(passed, threads);
}

TEST(ParallelFor, TheBudgetBoundsHowManyThreadsWork) {
  const ScopedSettings scope({.threads = 8, .memory = 10 * kMiB});
  for (const auto& [bytes, most] : {std::pair(4 * kMiB, 2), std::pair(11 * kMiB, 1)}) {
    std::atomic<int> inside = 0;
    const auto call = [&] {
      for_each_item(30, {.bytes_per_thread = bytes}, [&](std::int64_t) {
        EXPECT_LE(++inside, most);
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        --inside;
      });
    };
    const std::jthread other(call);
    call();
  }
}

TEST(ParallelFor, NestedLoopsStayOnTheCallingThreadIfAsked) {
  const ScopedSettings scope({.threads = 4});
  const auto caller = std::this_thread::get_id();
  for_each_item(20, {.calling_thread_only = true}, [&](std::int64_t) {
    for_each_item(200, {}, [&](std::int64_t) { EXPECT_EQ(std::this_thread::get_id(), caller); });
  });
}

TEST(Interruptible, StopsEveryThreadOfACall) {
  const ScopedSettings scope({.threads = 4});
  const Interruptible interruptible([] { throw ArgumentError("interrupted"); });
  EXPECT_THROW(for_each_item(100, {}, [](std::int64_t) { run_until_stopped(); }), ArgumentError);
}

TEST(Future, CancelsRunningAndQueuedWork) {
  const Footprint all = {.resource = "array", .changes = true};
  std::latch started(1);
  const Future running = run_in_background(
      [&] {
        started.count_down();
        for_each_item(8, {}, [](std::int64_t) { run_until_stopped(); });
      },
      all);
  const Future queued = run_in_background([] { ADD_FAILURE() << "it was cancelled"; }, all);
  started.wait();
  queued.cancel();
  EXPECT_THROW(queued.get(), CancelledError);
  EXPECT_FALSE(running.done());
  running.cancel();
  EXPECT_THROW(running.get(), CancelledError);
}

TEST(Future, WorkWhoseFootprintsOverlapRunsInOrder) {
  const ScopedSettings scope({.threads = 4});
  std::vector<std::vector<int>> orders(3);
  std::vector<Future> futures;
  futures.reserve(300);
  for (int i = 0; i < 300; ++i) {
    futures.push_back(
        run_in_background([&, i] { orders[i % 3].push_back(i); },
                          {.resource = "array", .box = {{i % 3, i % 3}}, .changes = true}));
  }
  for (const Future& future : futures) future.get();
  for (const auto& order : orders)
    EXPECT_TRUE(order.size() == 100 && std::ranges::is_sorted(order));
}

TEST(LeafLock, AForkedChildFindsWhatItGuardsWholeAndUnlocked) {
  std::atomic<int> unfinished = 0;
  const auto count = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::yield();
      const LeafLock lock(&unfinished);
      while (++unfinished < 1000) {
      }
      unfinished = 0;
    }
  };
  const std::jthread first(count);
  const std::jthread second(count);
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      const LeafLock lock(&unfinished);
      _exit(unfinished == 0 ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

TEST(Borrowed, ServesTheLastDestructorsOfAThreadAndIsThenFreed) {
  using Kept = std::shared_ptr<int>;
  struct LastUser {
    ~LastUser() { EXPECT_NE(*Borrowed<Kept>(), nullptr); }
  };
  const Kept kept = std::make_shared<int>();
  std::thread([&] {
    // Made first, so it is destroyed last.
    thread_local const LastUser user;
    *Borrowed<Kept>() = kept;
  }).join();
  EXPECT_EQ(kept.use_count(), 1);
}

TEST(OutputMemory, IsReusedOnlyOnceFreed) {
  auto first = std::make_unique<OutputMemory>(5 * kMiB);
  const std::byte* const address = first->data();
  const OutputMemory second(5 * kMiB);
  EXPECT_NE(second.data(), address);
  first.reset();
  EXPECT_EQ(OutputMemory(5 * kMiB).data(), address);
}

TEST(Arena, BlocksNeverOverlapAndGapsJoinAgain) {
  constexpr std::size_t kCapacity = 1U << 16U;
  Arena arena(kCapacity);
  std::mt19937 random(1);
  std::vector<std::pair<MutableByteSpan, std::byte>> blocks;
  const auto free_last = [&] {
    const auto [block, mark] = blocks.back();
    EXPECT_EQ(std::ranges::count(block, mark), std::ssize(block));
    arena.free(block);
    blocks.pop_back();
  };
  for (int round = 0; round < 2000; ++round) {
    const auto& [block, mark] =
        blocks.emplace_back(arena.allocate(1 + random() % 3000), static_cast<std::byte>(round));
    std::ranges::fill(block, mark);
    std::ranges::shuffle(blocks, random);
    if (blocks.size() > 40) free_last();
  }
  while (!blocks.empty()) free_last();
  EXPECT_EQ(arena.allocate(kCapacity).size(), kCapacity);
}

TEST(Settings, SizesAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("2GB"), 2'000'000'000);
  EXPECT_EQ(parse_size(" 1.5 mib"), 3 * kMiB / 2);
  EXPECT_EQ(parse_size("2G"), 2 * kGiB);
  for (const char* text : {"", "GB", "-1", "2 lots", "nan", "1e30"}) {
    EXPECT_THROW(parse_size(text), ArgumentError) << text;
  }
}

TEST(Settings, ABadValueChangesNothing) {
  EXPECT_THROW(configure({.threads = 0, .durable = true}), ArgumentError);
  EXPECT_EQ(settings().durable, false);
}

}  // namespace
}  // namespace blazarr
