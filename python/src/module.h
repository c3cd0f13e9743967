// What the files of the Python module share.
#pragma once

#include <nanobind/nanobind.h>

#include "blazarr/blazarr.h"

namespace blazarr::python {

namespace nb = nanobind;

void bind_errors();
void bind_runtime(nb::module_& module);
void bind_task(nb::module_& module);
void bind_stores(nb::module_& module);
void bind_bridge(nb::module_& module);
void bind_remote_stores(nb::module_& module);
void bind_codecs(nb::module_& module);
nb::class_<Array> bind_nodes(nb::module_& module);
void bind_replacement(nb::module_& module);
void bind_io(nb::class_<Array>& array);
void bind_points(nb::module_& module, nb::class_<Array>& array);
void bind_profile(nb::module_& module);
void bind_whole_stores(nb::module_& module);
void bind_stream(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_padded(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_pipeline(nb::module_& module);

nb::object to_numpy(const DataType& dtype);
// Takes whatever `numpy.dtype` takes.
DataType from_numpy(nb::handle description);

// Runs Python's signal handlers, and throws what they raise. Called without the GIL.
void check_signals();

// Lets other threads run while it lives. Unlike nanobind's, it survives the interpreter's exit.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

// Runs `work`, which touches no Python object, while other threads run and Ctrl-C works.
template <class Work>
auto without_gil(Work&& work) {
  const ReleasedGil released;
  const Interruptible interruptible(check_signals);
  return std::forward<Work>(work)();
}

}  // namespace blazarr::python
