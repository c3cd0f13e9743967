// `_core.Replacement`, and what else Python needs to create a node that has values.
#include "module.h"

namespace blazarr::python {
namespace {

using binding::Overwrite;

// Returns `(folder, path)`. The folder is None if the path is in the target's own store.
std::pair<std::optional<Name>, Name> staging_of(const Overwrite& overwrite,
                                                const StoreHandle& target) {
  const Location& place = overwrite.staging;
  if (place.store == target.store) return {std::nullopt, Name{place.path}};
  return {Name{place.store->name()}, Name{place.path}};
}

}  // namespace

void bind_overwrite(nb::module_& module) {
  nb::class_<Overwrite>(module, "Replacement")
      .def("staging", &staging_of)
      .def("commit", [](const Overwrite& self) { without_gil(self.commit); })
      .def("discard", [](const Overwrite& self) { without_gil(self.discard); });
  module.def("begin_replacement", [](const StoreHandle& handle, const Name& path, bool is_array) {
    const NodeKind kind = is_array ? NodeKind::kArray : NodeKind::kGroup;
    return without_gil([&] { return binding::begin_overwrite({handle.store, path.text}, kind); });
  });
  module.def("erase_node", [](const StoreHandle& handle, const Name& path) {
    without_gil([&] { binding::erase_node({handle.store, path.text}); });
  });
  module.def("hierarchy_format", [](const StoreHandle& handle, const Name& path) {
    return without_gil([&] { return binding::hierarchy_format({handle.store, path.text}); });
  });
}

}  // namespace blazarr::python
