// `_core.Replacement`, and what else Python needs to create a node that has values.
#include "node/overwrite/replacement.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/unique_ptr.h>

#include "module.h"
#include "node/ancestors.h"
#include "node/erase.h"
#include "store_handle.h"
#include "text.h"

namespace blazarr::python {
namespace {

std::unique_ptr<Replacement> begin_if_needed(const StoreHandle& handle, const Name& path,
                                             bool is_array) {
  return without_gil([&] {
    std::unique_ptr<Replacement> replacement = Replacement::if_needed({handle.store, path.text});
    if (replacement) replacement->begin(is_array ? NodeKind::kArray : NodeKind::kGroup);
    return replacement;
  });
}

// The folder is None if the place is in the target's own store.
std::pair<std::optional<Name>, Name> staging_of(const Replacement& replacement,
                                                const StoreHandle& target) {
  const Location place = replacement.staging();
  if (place.store == target.store) return {std::nullopt, Name{place.path}};
  return {Name{place.store->name()}, Name{place.path}};
}

}  // namespace

void bind_replacement(nb::module_& module) {
  nb::class_<Replacement>(module, "Replacement")
      .def("staging", &staging_of)
      .def("commit", [](Replacement& self) { without_gil([&] { self.commit(); }); })
      .def("discard", [](Replacement& self) { without_gil([&] { self.discard(); }); });
  module.def("begin_replacement", &begin_if_needed);
  module.def("erase_node", [](const StoreHandle& handle, const Name& path) {
    without_gil([&] { erase_node(*handle.store, Location(handle.store, path.text).path); });
  });
  module.def("hierarchy_format", [](const StoreHandle& handle, const Name& path) {
    return without_gil([&] { return check_ancestry({handle.store, path.text}, {}).zarr_format; });
  });
}

}  // namespace blazarr::python
