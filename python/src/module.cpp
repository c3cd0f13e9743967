// The entry point of `blazarr._core`.
#define BLAZARR_IMPORTS_NUMPY
#include "module.h"

#include "numpy_api.h"

// NOLINTNEXTLINE: the macro's own names and parameters
NB_MODULE(_core, module) {
  using namespace blazarr::python;  // NOLINT(google-build-using-namespace)
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  // Handles in daemon threads and in reference cycles may outlive the interpreter.
  nb::set_leak_warnings(false);
  module.attr("__version__") = BLAZARR_VERSION;
  bind_errors();
  bind_settings(module);
  // Exit handlers run in reverse: background work ends first, while its codecs can still run.
  at_exit([] {
    const nb::object event_loop =
        nb::module_::import_("sys").attr("modules").attr("get")("blazarr._storage.event_loop");
    if (!event_loop.is_none()) event_loop.attr("let_native_threads_leave")();
  });
  at_exit(close_gate);
  bind_future(module);
  bind_zarr_store(module);
  bind_numcodecs();
  bind_stores(module);
  bind_remote_stores(module);
  nb::class_<blazarr::Array> array = bind_nodes(module);
  bind_read_write(module, array);
  bind_tools(module);
  bind_stream(module);
  bind_batch(module);
  bind_padded(module);
  bind_loader(module);
  bind_cuda(module);
  bind_pipeline(module);
}
