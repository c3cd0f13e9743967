// Decides how requests go to a store: on which threads, how many at once, and how large. It is the
// only reader of `Store::concurrency` and `Store::request_cost` above the stores themselves.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "blazarr/store.h"
#include "runtime/parallel.h"

namespace blazarr {

class IoScheduler {
 public:
  explicit IoScheduler(const Store& store) : store_(store) {}

  // Whether requests have latency. If so, I/O threads fetch bytes ahead of their decoding. If not,
  // the thread that decodes a chunk fetches only as much of it as the codec asks for.
  bool fetches_ahead() const { return requests_at_once() > 0; }
  // Zero for a store without latency.
  int requests_at_once() const { return store_.concurrency(); }

  // The largest request. A larger range is cut into requests that run in parallel.
  std::uint64_t request_bytes() const {
    return std::max(store_.request_cost().useful_bytes, 64 * kKiB);
  }
  // The size of the ranges that the store fetches a large read in. Zero if it takes one request.
  std::uint64_t range_bytes() const { return store_.request_cost().range_bytes; }
  // The largest gap between two ranges that is cheaper to fetch than to skip with another request.
  std::uint64_t gap_bytes() const {
    constexpr std::uint64_t kBytesPerSecond = 100 * kMiB;  // of one connection
    return std::max(16 * kKiB, store_.request_cost().latency.count() * kBytesPerSecond / 1'000'000);
  }
  // The memory that a value of `size` bytes takes on its way to or from the store.
  std::uint64_t bytes_in_transit(std::uint64_t size) const {
    return fetches_ahead() ? std::min(size, request_bytes()) : 0;
  }

  // Completes the options of a loop whose items make requests.
  ParallelOptions loop(ParallelOptions options = {}) const {
    options.io_concurrency = requests_at_once();
    return options;
  }

  // Calls `item` on each number below `count`, in a loop with the options of `loop`.
  void for_each(std::int64_t count, FunctionRef<void(std::int64_t)> item,
                const ParallelOptions& options = {}) const {
    parallel_for(count, loop(options), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) item(i);
    });
  }

 private:
  const Store& store_;
};

}  // namespace blazarr
