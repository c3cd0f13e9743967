#include "future.h"

#include <atomic>
#include <thread>

namespace blazarr::python {
namespace {

struct Unfinished {
  std::atomic<int> count = 0;
};

// Runs `callback` once the work has ended, and before the interpreter exits.
void before_exit(const Future& future, std::function<void()> callback) {
  ++per_process<Unfinished>().count;
  future.on_done([callback = std::move(callback)] {
    callback();
    --per_process<Unfinished>().count;
  });
}

// As `before_exit`, for a Python callable. It is called and then released under the GIL.
void call_when_done(const Future& future, nb::object callable) {
  before_exit(future, [function = callable.release()] {
    const nb::gil_scoped_acquire acquire;
    try {
      nb::steal(function)();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a blazarr future");
    }
  });
}

void wait_for_all() {
  without_gil([] {
    while (per_process<Unfinished>().count > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      Interruptible::poll_if_due();
    }
  });
}

}  // namespace

Task::Task(Future future, std::function<nb::object()> finish)
    : future_(std::move(future)), finish_(std::move(finish)) {
  before_exit(future_, [] {});
}

Task::~Task() {
  if (!finish_ || observed_) return;
  const nb::error_scope keep_pending_error;
  call_when_done(future_, nb::cpp_function([future = future_, finish = std::move(finish_)] {
                   try {
                     future.get();
                   } catch (const CancelledError&) {
                     return;
                   }
                   finish();
                 }));
}

void Task::hold(std::shared_ptr<void> objects) const {
  call_when_done(future_, nb::cpp_function([objects = std::move(objects)] {}));
}

nb::object Task::result() {
  without_gil([&] { future_.wait_for(std::chrono::nanoseconds::max()); });
  observed_ = true;
  future_.get();
  return finish_();
}

void Task::cancel() {
  future_.cancel();
  future_.wait_for(std::chrono::nanoseconds::max());
}

void bind_future(nb::module_& module) {
  nb::class_<Task>(module, "Task")
      .def("result", &Task::result)
      .def("cancel", &Task::cancel, kWithoutGil)
      .def("done", [](const Task& task) { return task.future().done(); })
      .def("wait",
           [](const Task& task, std::chrono::nanoseconds timeout) {
             return without_gil([&] { return task.future().wait_for(timeout); });
           })
      .def("on_done", [](const Task& task, nb::object callback) {
        call_when_done(task.future(), std::move(callback));
      });
  at_exit(wait_for_all);
}

}  // namespace blazarr::python
