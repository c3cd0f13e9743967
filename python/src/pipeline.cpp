// What blazarr needs to run as a codec pipeline of zarr-python, and inside Dask.
#include <atomic>

#include "module.h"
#include "numpy_memory.h"
#include "selection.h"

namespace blazarr::python {
namespace {

Array array_of_document(const Location& place, bool writable, int zarr_format,
                        std::string_view document) {
  return binding::open_with_document(place, writable, zarr_format, Json::parse(document));
}

std::vector<Shape> read_noting_absent(const Array& array, nb::handle selection, int mode,
                                      nb::handle out) {
  const Key key(selection, mode);
  const Region region = array.select(key.selection());
  Output output(region.shape(), region.dtype(), out, false);
  std::vector<Shape> absent = without_gil(
      [&] { return binding::read_noting_absent(region, output.view(), output.strings()); });
  output.finish();
  return absent;
}

nb::object on_this_thread(const nb::callable& work) {
  nb::object result;
  binding::run_on_this_thread([&] { result = work(); });
  return result;
}

// Lets another thread stop the reads and writes that `work` makes.
struct Cancellation {
  nb::object run(const nb::callable& work) const {
    nb::object result;
    binding::run_cancellable(is_cancelled, [&] { result = work(); });
    return result;
  }

  std::atomic<bool> is_cancelled = false;
};

}  // namespace

void bind_pipeline(nb::module_& module) {
  module.def("bind_array", &array_of_document, kWithoutGil);
  module.def("read_noting_absent", &read_noting_absent);
  module.def("count_fallback", &binding::count_fallback);
  module.def("on_this_thread", &on_this_thread);
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init<>())
      .def("run", &Cancellation::run)
      .def("cancel", [](Cancellation& self) { self.is_cancelled = true; });
}

}  // namespace blazarr::python
