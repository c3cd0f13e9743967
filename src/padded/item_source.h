// Where a padded reader's items come from.
#pragma once

#include "base/function_ref.h"
#include "blazarr/padded.h"

namespace blazarr {

// Its functions are called from several threads, but never from a worker of the CPU pool.
struct ItemSource {
  // Takes a field's number, type and shape, and returns the memory for its values.
  using Place = FunctionRef<View(std::size_t, const DataType&, const Shape&)>;

  std::int64_t count = 0;
  // A user's code may wait for anything, and may not be thread-safe.
  bool runs_user_code = false;
  std::function<std::vector<Structure>(std::int64_t index)> probe;
  std::function<void(std::int64_t index, std::span<const Structure> fields, Place place)> load;
};

// Without `fields`, a probe reports all the arrays of a group.
ItemSource zarr_source(std::vector<PaddedInput> items, std::vector<std::string> fields);

// An item does not fit the reader's fields. It fails the call, since filler would hide that.
class MisfitError : public ArgumentError {
 public:
  MisfitError(std::int64_t index, std::string_view field, std::string_view what);
};

// Runs `work`, and returns what it throws if that is the item's fault. Anything else is passed on:
// a misfit, a lack of memory, a failed GPU, an interrupt.
std::exception_ptr failure_of(FunctionRef<void()> work);

using ThreadStarter = Future (*)(std::function<void()> work);

// Calls `work` for each number below `count`, on this thread and on up to `helpers` others, which
// `start` starts. Unlike the workers of the CPU pool, these may block and may run a user's code.
void for_each_item(std::int64_t count, int helpers, ThreadStarter start,
                   FunctionRef<void(std::int64_t)> work);

}  // namespace blazarr
