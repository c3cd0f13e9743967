// Settings and signals.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <unistd.h>

#include "module.h"
#include "gil.h"
#include "runtime/settings.h"

namespace blazarr::python {

ReleasedGil::~ReleasedGil() {
  // Raising an error runs Python code in frames that the exit could not unwind.
  while (std::uncaught_exceptions() > 0 && is_shut_out()) pause();
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // An exiting Python unwinds a daemon thread that asks for the GIL, and from a destructor that
    // would abort the process. The thread sleeps instead, as it does in Python 3.14.
    while (true) pause();
  }
}

void check_signals() {
  // Only the main thread runs handlers, so the others need not wait for the GIL.
  if (gettid() != getpid()) return;
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_runtime(nb::module_& module) {
  using nb::arg;
  module.def(
      "configure",
      [](std::optional<int> threads, std::optional<std::uint64_t> memory,
         std::optional<bool> durable, std::optional<bool> locking,
         std::optional<std::uint64_t> max_chunk_bytes, std::optional<std::string_view> gpu_decode,
         std::optional<std::uint64_t> gpu_memory) {
        std::optional<GpuDecode> choice;
        if (gpu_decode) choice = setting::parse_gpu_decode(*gpu_decode);
        configure({threads, memory, durable, locking, max_chunk_bytes, choice, gpu_memory});
      },
      arg("threads") = nb::none(), arg("memory") = nb::none(), arg("durable") = nb::none(),
      arg("locking") = nb::none(), arg("max_chunk_bytes") = nb::none(),
      arg("gpu_decode") = nb::none(), arg("gpu_memory") = nb::none());
  module.def("settings", [] {
    const Settings current = settings();
    nb::dict result;
    result["threads"] = current.threads;
    result["memory"] = current.memory;
    result["durable"] = current.durable;
    result["locking"] = current.locking;
    result["max_chunk_bytes"] = current.max_chunk_bytes;
    result["gpu_decode"] = setting::name_of(setting::gpu_decode());
    result["gpu_memory"] = current.gpu_memory;
    return result;
  });
  module.def("parse_size", parse_size);
}

}  // namespace blazarr::python
