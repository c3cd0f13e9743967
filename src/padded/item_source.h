// Where a padded reader's items come from.
#pragma once

#include "base/function_ref.h"
#include "blazarr/padded.h"

namespace blazarr {

// Called from several threads, but never from a worker of the pool.
class ItemSource {
 public:
  // Takes a field's number and what it turned out to be, and gives the place for its values.
  using Place = FunctionRef<View(std::size_t, const DataType&, const Shape&)>;

  virtual ~ItemSource() = default;

  virtual std::int64_t count() const = 0;
  // Whether it runs a user's code, which may wait for anything and may not be thread-safe.
  virtual bool is_foreign() const = 0;

  virtual std::vector<Structure> probe(std::int64_t index) const = 0;
  virtual void load(std::int64_t index, std::span<const Structure> fields, Place place) const = 0;
};

// Without `fields`, a probe reports all the arrays of a group.
std::shared_ptr<const ItemSource> zarr_source(std::vector<PaddedInput> items,
                                              std::vector<std::string> fields);

// An item that was read, and is not what the reader was told. Filler would hide the mistake.
class MisfitError : public ArgumentError {
 public:
  MisfitError(std::int64_t index, std::string_view field, std::string_view what);
};

// Runs `work`, and returns what it throws if that is the item's fault. Anything else is passed on:
// a misfit, a lack of memory, a failed GPU, an interrupt.
std::exception_ptr failure_of(FunctionRef<void()> work);

// Calls `work` for each number below `count`, here and on up to `helpers` other threads. Unlike the
// pool's workers, these may block and may run a user's code. `start` starts one.
void on_callers(std::int64_t count, int helpers, Future (*start)(std::function<void()>),
                FunctionRef<void(std::int64_t)> work);

}  // namespace blazarr
