#include "gil.h"

#include <unistd.h>

#include <sys/syscall.h>
#include <atomic>
#include <thread>

#include "module.h"

namespace blazarr::python {
namespace {

struct Gate {
  std::atomic<int> inside = 0;
  std::atomic<std::thread::id> closed_by;
};

// Whether another thread has closed the gate, and is shutting the interpreter down.
bool is_shut_out() {
  const std::thread::id exiting = per_process<Gate>().closed_by;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

}  // namespace

InterpreterPass::InterpreterPass() {
  ++per_process<Gate>().inside;
  if (!is_shut_out()) return;
  --per_process<Gate>().inside;
  throw CancelledError("this needs Python, which is shutting down");
}

InterpreterPass::~InterpreterPass() { --per_process<Gate>().inside; }

std::shared_ptr<PyObject> share(nb::object object) {
  return {object.release().ptr(), [](PyObject* owned) {
            try {
              const InPython in_python;
              Py_DECREF(owned);
            } catch (const CancelledError&) {  // NOLINT(bugprone-empty-catch): Python is exiting
            }
          }};
}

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
  if (syscall(SYS_gettid) != getpid()) return;
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void at_exit(void (*function)()) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(function));
}

void close_gate() {
  auto& gate = per_process<Gate>();
  gate.closed_by = std::this_thread::get_id();
  const ReleasedGil released;
  while (gate.inside > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace blazarr::python
