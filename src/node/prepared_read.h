// A region, and the checks and planning that come before it is read, alone or in a batch.
#pragma once

#include <optional>

#include "base/function_ref.h"
#include "blazarr/batch.h"
#include "engine/read/batch.h"
#include "plan/broadcast.h"

namespace blazarr {

struct Region::State {
  // Throws `IndexError`.
  State(const Array& handle, const Selection& wanted);

  std::shared_ptr<const StoredArray> array;
  ResolvedSelection selection;
  bool read_only;
};

// Runs `work`, and adds the array's path to any error that names no key.
template <class Work>
auto at_array(const StoredArray& array, const Work& work) {
  return array.at_key(array.path(), work);
}

// Whether the view has the array's type in another byte order. Throws if it has another type.
bool differs_in_byte_order(const DataType& view, const DataType& array);

template <class Void>
Shape strides_of(const BasicView<Void>& view) {
  return strides_or_dense(view.shape, view.strides, static_cast<std::int64_t>(view.dtype.size()));
}

// Calls `visit` with the offset and size of each run of a strided box's elements, in C order.
void for_each_row(DimsView shape, DimsView strides, std::int64_t item_size, std::int64_t offset,
                  FunctionRef<void(std::int64_t, std::size_t)> visit);

// A read that is checked and planned, and no longer needs the selection. With `now`, the
// constructor itself completes a read of points that are all cached, and makes no plan.
class PreparedRead {
 public:
  PreparedRead(const Region::State& region, const View& out, const ReadOptions& options, bool now);

  void run() const;

  // A batch calls these in place of `run`: `add_to` before it reads, and `finish` afterwards.
  void add_to(std::vector<BatchMember>& batch, Gaps gaps = Gaps::kMayFetch) const;
  void finish() const;

 private:
  std::shared_ptr<const StoredArray> array_;
  std::byte* data_;
  int device_;
  ReadOptions options_;
  std::optional<Plan> plan_;
  std::optional<View> to_swap_;
};

void read_batch(std::span<const BatchRead> reads, Gaps gaps);

}  // namespace blazarr
