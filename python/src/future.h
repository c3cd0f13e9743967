// `_core.Task`: a `Future` whose work uses Python's objects.
#pragma once

#include <functional>

#include "module.h"

namespace blazarr::python {

// The objects are kept until the work ends, even if the task is dropped, and the interpreter does
// not exit before that.
class Task {
 public:
  // `finish` owns those objects, and makes the result once the work has succeeded.
  Task(Future future, std::function<nb::object()> finish);
  Task(Task&&) = default;
  Task& operator=(Task&&) = delete;
  ~Task();

  // Keeps `objects` until the work ends, but no longer.
  void hold(std::shared_ptr<void> objects) const;

  const Future& future() const { return future_; }
  nb::object result();
  // Cancels the work, and waits for it to stop. It is called without the GIL.
  void cancel();

 private:
  Future future_;
  std::function<nb::object()> finish_;
  // Whether someone has learned how the work ended. If not, its failure is reported as unraisable.
  bool observed_ = false;
};

}  // namespace blazarr::python
