// Keeps the interpreter from shutting down under an engine thread that is in Python, and such
// threads out afterwards: there, taking the GIL would end the thread or hang it.
#pragma once

namespace blazarr::python {

// Held while the engine calls into Python. Throws `CancelledError` once the gate has closed.
class InterpreterPass {
 public:
  InterpreterPass();
  InterpreterPass(const InterpreterPass&) = delete;
  InterpreterPass& operator=(const InterpreterPass&) = delete;
  ~InterpreterPass();
};

// Whether another thread has closed the gate, and is shutting the interpreter down.
bool is_shut_out();

void close_gate_at_exit();

}  // namespace blazarr::python
