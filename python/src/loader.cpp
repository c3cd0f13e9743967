// `_core.Loader`. Sources are opened, and batches put together, in `blazarr._loader`.
#include "module.h"
#include "numpy_memory.h"

namespace blazarr::python {
namespace {

// Each item is a list of `(name, node, raise_missing)`.
Loader make_loader(const nb::list& sources, const nb::dict& given) {
  std::vector<LoaderItem> items;
  for (const nb::handle source : sources) {
    LoaderItem& item = items.emplace_back();
    for (const nb::handle field : source) {
      const nb::object node = field[1];
      item.push_back({.name = nb::cast<Name>(field[0]).text,
                      .source = nb::isinstance<Array>(node) ? Node(nb::cast<Array>(node))
                                                            : Node(nb::cast<Group>(node)),
                      .missing = to_missing(nb::cast<bool>(field[2]))});
    }
  }
  const LoaderOptions options = {.batch_size = nb::cast<std::int64_t>(given["batch_size"]),
                                 .window = nb::cast<Shape>(given["window"]),
                                 .stride = nb::cast<Shape>(given["stride"]),
                                 .samples = nb::cast<std::optional<std::int64_t>>(given["samples"]),
                                 .shuffle = nb::cast<bool>(given["shuffle"]),
                                 .buffer = nb::cast<std::uint64_t>(given["buffer"]),
                                 .seed = nb::cast<std::uint64_t>(given["seed"]),
                                 .rank = nb::cast<std::int64_t>(given["rank"]),
                                 .world_size = nb::cast<std::int64_t>(given["world_size"]),
                                 .drop_last = nb::cast<bool>(given["drop_last"]),
                                 .prefetch = nb::cast<int>(given["prefetch"]),
                                 .device = nb::cast<int>(given["device"])};
  return without_gil([&] { return Loader(items, options); });
}

// Values on a GPU are copied into an array that `target` makes.
nb::object batch_array(const BatchArray& array, nb::handle target = {}) {
  const View& view = array.view;
  if (view.device == kHost) return array_over(view, array.owner);
  return copy_to_target({view.data, view.dtype, view.shape, {}, view.device}, target);
}

// Returns None, or `(fields, index, item)`. A CSR matrix is `(data, indices, indptr, columns)`.
nb::object next_batch(LoaderEpoch& epoch, nb::handle target) {
  const std::optional<LoaderBatch> batch = without_gil([&] { return epoch.next(); });
  if (!batch) return nb::none();
  nb::list fields;
  for (const BatchField& field : batch->fields) {
    const nb::object values = batch_array(field.values, target);
    fields.append(field.columns ? nb::make_tuple(values, batch_array(field.indices),
                                                 batch_array(field.indptr), *field.columns)
                                : values);
  }
  return nb::make_tuple(fields, batch_array(batch->index), batch_array(batch->item));
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<LoaderEpoch>(module, "LoaderEpoch").def("next", &next_batch, nb::arg().none());
  nb::class_<Loader>(module, "Loader")
      .def("size", &Loader::size)
      .def("next_epoch", &Loader::next_epoch)
      .def("set_epoch", &Loader::set_epoch)
      .def("state", [](const Loader& loader) { return loader.state().dump(); })
      .def("load_state", [](const Loader& loader, std::string_view state) {
        loader.load_state(Json::parse(state));
      });
  module.def("make_loader", &make_loader);
  module.def("finish_loading", &binding::finish_loading, kWithoutGil);
}

}  // namespace blazarr::python
