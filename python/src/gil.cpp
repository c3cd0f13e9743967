#include "gil.h"

#include <atomic>
#include <thread>

#include "module.h"
#include "os/fork.h"

namespace blazarr::python {
namespace {

struct Gate {
  std::atomic<int> inside = 0;
  std::atomic<std::thread::id> closed_by;
};

void close_gate() {
  auto& gate = per_process<Gate>();
  gate.closed_by = std::this_thread::get_id();
  const ReleasedGil released;
  while (gate.inside > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

InterpreterPass::InterpreterPass() {
  ++per_process<Gate>().inside;
  if (!is_shut_out()) return;
  --per_process<Gate>().inside;
  throw CancelledError("this needs Python, which is shutting down");
}

InterpreterPass::~InterpreterPass() { --per_process<Gate>().inside; }

bool is_shut_out() {
  const std::thread::id exiting = per_process<Gate>().closed_by;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

void close_gate_at_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(close_gate));
}

}  // namespace blazarr::python
