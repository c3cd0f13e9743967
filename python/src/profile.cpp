#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "module.h"

namespace blazarr::python {

void bind_profile(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def("stop", &Profile::stop)
      .def("stats", &Profile::stats)
      .def("stage_seconds", &Profile::stage_seconds)
      .def("wall_seconds", &Profile::wall_seconds)
      .def("advice", &Profile::advice)
      .def("report", &Profile::report)
      .def("save", [](const Profile& profile, const std::filesystem::path& file) {
        without_gil([&] { profile.save(file); });
      });
}

}  // namespace blazarr::python
