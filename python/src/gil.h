// Releasing the GIL, and taking it on the engine's threads, in ways that survive Python's exit.
//
// Once the interpreter is shutting down, taking the GIL would end a thread or hang it. So a gate
// closes at exit: it waits for the engine's threads that are in Python, and keeps the others out.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "blazarr/runtime.h"

namespace blazarr::python {

// Keeps the gate open while it lives. Throws `CancelledError` if the gate has closed.
class InterpreterPass {
 public:
  InterpreterPass();
  InterpreterPass(const InterpreterPass&) = delete;
  InterpreterPass& operator=(const InterpreterPass&) = delete;
  ~InterpreterPass();
};

// Holds a pass and the GIL, for a call from the engine into Python.
class InPython {
  InterpreterPass pass_;
  nanobind::gil_scoped_acquire gil_;
};

// A reference that any thread may drop.
std::shared_ptr<PyObject> share(nanobind::object object);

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

// Runs Python's signal handlers, and throws what they raise. It is called without the GIL.
void check_signals();

// Lets other threads run and Ctrl-C work while it lives.
class WithoutGil {
  ReleasedGil released_;
  Interruptible interruptible_{check_signals};
};

// Binds a function that touches no Python object, so that all of it runs in a `WithoutGil`.
inline constexpr nanobind::call_guard<WithoutGil> kWithoutGil;

// Runs `work`, which touches no Python object, in a `WithoutGil`.
template <class Work>
auto without_gil(Work&& work) {
  const WithoutGil scope;
  return std::forward<Work>(work)();
}

// Registers a function with Python's `atexit`, which calls the latest first.
void at_exit(void (*function)());
void close_gate();

}  // namespace blazarr::python
