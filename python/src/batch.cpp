// `_core.read_apart` and `_core.read_stacked`: many selections in one read.
#include <fmt/format.h>

#include <deque>

#include "module.h"
#include "numpy_memory.h"
#include "selection.h"

namespace blazarr::python {
namespace {

// Takes `(array, selection, raise_missing)` for each read.
struct Batch {
  explicit Batch(const nb::list& requests) {
    for (const nb::handle request : requests) {
      const auto& array = nb::cast<const Array&>(request[0]);
      const Selection& selection = keys.emplace_back(request[1], 0).selection();
      const Region region = array.select(selection);
      reads.push_back({.array = array,
                       .selection = selection,
                       .out = {.dtype = region.dtype(), .shape = region.shape()},
                       .missing = to_missing(nb::cast<bool>(request[2]))});
    }
  }

  std::deque<Key> keys;
  std::vector<BatchRead> reads;
};

nb::list read_apart(const nb::list& requests, const nb::list& outs) {
  Batch batch(requests);
  std::deque<Output> outputs;
  for (std::size_t i = 0; i < batch.reads.size(); ++i) {
    BatchRead& read = batch.reads[i];
    const Output& output =
        outputs.emplace_back(read.out.shape, read.out.dtype, outs[i], batch.keys[i].gives_scalar());
    read.out = output.view();
    read.strings = output.strings();
  }
  without_gil([&] { read_batch(batch.reads); });
  nb::list results;
  for (Output& output : outputs) results.append(output.finish());
  return results;
}

View common_row(std::span<const BatchRead> reads) {
  const View& first = reads[0].out;
  for (std::size_t i = 1; i < reads.size(); ++i) {
    const View& own = reads[i].out;
    if (own.shape == first.shape && own.dtype == first.dtype) continue;
    throw ArgumentError(fmt::format("selection {} is {} {} and the first {} {}: they do not stack",
                                    i, format_shape(own.shape), own.dtype.name(),
                                    format_shape(first.shape), first.dtype.name()));
  }
  return first;
}

nb::object read_stacked(const nb::list& requests, nb::handle out) {
  Batch batch(requests);
  if (batch.reads.empty()) {
    if (nb::len(out) != 0) throw ArgumentError("out has rows, and there are no selections");
    return nb::borrow(out);
  }
  View row = common_row(batch.reads);
  Shape shape = row.shape;
  shape.insert(shape.begin(), std::ssize(batch.reads));
  Output output(shape, row.dtype, out, false);
  const Shape strides = output.view().byte_strides();
  row.dtype = output.view().dtype;
  row.device = output.view().device;
  row.strides.assign(strides.begin() + 1, strides.end());
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    row.data = static_cast<std::byte*>(output.view().data) + i * strides[0];
    batch.reads[i].out = row;
    batch.reads[i].strings = output.strings();
  }
  without_gil([&] { read_batch(batch.reads); });
  return output.finish();
}

}  // namespace

void bind_batch(nb::module_& module) {
  module.def("read_apart", &read_apart);
  module.def("read_stacked", &read_stacked);
}

}  // namespace blazarr::python
