// What the files of the Python module share.
#pragma once

#include <nanobind/nanobind.h>
// Every file sees the same conversions, since nanobind's templates must not differ between files.
#include <nanobind/stl/chrono.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "binding/internal.h"
#include "gil.h"
#include "text.h"

namespace blazarr::python {

namespace nb = nanobind;

void bind_errors();
void bind_settings(nb::module_& module);
void bind_future(nb::module_& module);
void bind_stores(nb::module_& module);
void bind_zarr_store(nb::module_& module);
void bind_remote_stores(nb::module_& module);
void bind_numcodecs();
nb::class_<Array> bind_nodes(nb::module_& module);
void bind_read_write(nb::module_& module, nb::class_<Array>& array);
void bind_tools(nb::module_& module);
void bind_stream(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_padded(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_pipeline(nb::module_& module);

// `_core.Store`. It wraps the pointer because nanobind's own `shared_ptr` would keep the Python
// object alive, and so take the GIL on whichever thread drops the store last.
struct StoreHandle {
  std::shared_ptr<Store> store;
};

nb::object to_numpy(const DataType& dtype);
// Takes whatever `numpy.dtype` takes.
DataType from_numpy(nb::handle description);

// The Python exception for `failure`, or None if there is no failure.
nb::object exception_of(const std::exception_ptr& failure);

// Throws `ArgumentError` unless the JSON is a list.
std::vector<Json> parse_list(std::string_view json);

inline Missing to_missing(bool raise_missing) {
  return raise_missing ? Missing::kRaise : Missing::kFill;
}

}  // namespace blazarr::python
