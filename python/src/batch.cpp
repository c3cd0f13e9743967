// `_core.read_apart` and `_core.read_stacked`: many selections in one read.
#include <fmt/format.h>

#include <deque>

#include "module.h"
#include "numpy_memory.h"
#include "selection.h"

namespace blazarr::python {
namespace {

// Takes `(array, selection, raise_missing)` for each read.
class Batch {
 public:
  explicit Batch(const nb::list& requests) {
    for (const nb::handle request : requests) {
      const auto& array = nb::cast<const Array&>(request[0]);
      const Selection& selection = keys_.emplace_back(request[1], 0).selection();
      const Region region = array.select(selection);
      reads_.push_back({.array = array,
                        .selection = selection,
                        .out = {.dtype = region.dtype(), .shape = region.shape()},
                        .missing = to_missing(nb::cast<bool>(request[2]))});
    }
  }

  nb::list read_apart(const nb::list& outs) {
    std::deque<Output> outputs;
    for (std::size_t i = 0; i < reads_.size(); ++i) {
      BatchRead& read = reads_[i];
      const Output& output =
          outputs.emplace_back(read.out.shape, read.out.dtype, outs[i], keys_[i].gives_scalar());
      read.out = output.view();
      read.strings = output.strings();
    }
    without_gil([&] { read_batch(reads_); });
    nb::list results;
    for (Output& output : outputs) results.append(output.finish());
    return results;
  }

  nb::object read_stacked(nb::handle out) {
    if (reads_.empty()) {
      if (nb::len(out) != 0) throw ArgumentError("out has rows, and there are no selections");
      return nb::borrow(out);
    }
    View row = common_row();
    Shape shape = row.shape;
    shape.insert(shape.begin(), std::ssize(reads_));
    Output output(shape, row.dtype, out, false);
    const Shape strides = output.view().byte_strides();
    row.dtype = output.view().dtype;
    row.device = output.view().device;
    row.strides.assign(strides.begin() + 1, strides.end());
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      row.data = static_cast<std::byte*>(output.view().data) + i * strides[0];
      reads_[i].out = row;
      reads_[i].strings = output.strings();
    }
    without_gil([&] { read_batch(reads_); });
    return output.finish();
  }

 private:
  View common_row() const {
    const View& first = reads_[0].out;
    for (std::size_t i = 1; i < reads_.size(); ++i) {
      const View& own = reads_[i].out;
      if (own.shape == first.shape && own.dtype == first.dtype) continue;
      throw ArgumentError(
          fmt::format("selection {} is {} {} and the first {} {}: they do not stack", i,
                      format_shape(own.shape), own.dtype.name(), format_shape(first.shape),
                      first.dtype.name()));
    }
    return first;
  }

  std::deque<Key> keys_;
  std::vector<BatchRead> reads_;
};

}  // namespace

void bind_batch(nb::module_& module) {
  module.def("read_apart", [](const nb::list& requests, const nb::list& outs) {
    return Batch(requests).read_apart(outs);
  });
  module.def("read_stacked", [](const nb::list& requests, nb::handle out) {
    return Batch(requests).read_stacked(out);
  });
}

}  // namespace blazarr::python
