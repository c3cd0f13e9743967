#include "padded/item_source.h"

#include <fmt/format.h>

#include <atomic>
#include <cerrno>

#include "runtime/parallel.h"

namespace blazarr {

MisfitError::MisfitError(std::int64_t index, std::string_view field, std::string_view what)
    : ArgumentError(field.empty() ? fmt::format("item {} {}", index, what)
                                  : fmt::format("field '{}' of item {} {}", field, index, what)) {}

std::exception_ptr failure_of(FunctionRef<void()> work) {
  try {
    work();
    return nullptr;
  } catch (const MisfitError&) {
    throw;
  } catch (const CancelledError&) {
    throw;
  } catch (const DeviceError&) {
    throw;
  } catch (const StoreError& error) {
    // These are faults of the process, and say nothing of the item.
    if (error.code() == EMFILE || error.code() == ENFILE || error.code() == ENOMEM) throw;
    return std::current_exception();
  } catch (const Error&) {
    return std::current_exception();
  }
}

void for_each_item(std::int64_t count, int helpers, ThreadStarter start,
                   FunctionRef<void(std::int64_t)> work) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto guarded = [&](FunctionRef<void()> step) {
    try {
      step();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto work_through_items = [&] {
    for (std::int64_t i = next++; i < count && !failed; i = next++) {
      checkpoint();
      work(i);
    }
  };
  std::vector<Future> started;
  // A helper that has not begun by the end is cancelled, rather than waited for in a busy queue.
  std::atomic<int> working = 0;
  guarded([&] {
    started.reserve(helpers);
    while (std::ssize(started) < std::min<std::int64_t>(helpers, count - 1)) {
      started.push_back(start([&] {
        ++working;
        guarded(work_through_items);
        --working;
      }));
    }
    work_through_items();
    for (const Future& helper : started) {
      while (working > 0 && !failed && !helper.wait_for(std::chrono::milliseconds(1))) checkpoint();
    }
  });
  for (const Future& helper : started) helper.cancel();
  // The helpers use this frame, so not even an interrupt leaves before them.
  for (const Future& helper : started) {
    while (!helper.done()) guarded([&] { helper.wait_for(kCheckpointInterval); });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace blazarr
