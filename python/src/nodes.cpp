// `_core.Array` and `_core.Group`, and the functions that open and create them. JSON is text here.
#include <algorithm>
#include <unordered_map>

#include "module.h"

namespace blazarr::python {
namespace {

nb::tuple to_tuple(const Shape& shape) { return nb::tuple(nb::cast(shape)); }

// `Json::set` for each of `changes`, in linear time.
void set_all(Json::Object& members, const Json::Object& changes) {
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < members.size(); ++i) places.emplace(members[i].first, i);
  for (const auto& [key, value] : changes) {
    const auto [place, is_new] = places.emplace(key, members.size());
    if (is_new) members.emplace_back(key, nullptr);
    members[place->second].second = value;
  }
}

// Sets the members of `added`, and erases those of `removed`. Without `removed`, `added` replaces
// all the attributes.
template <class Handle>
void edit_attributes(const Handle& node, std::string_view added,
                     std::optional<std::string_view> removed) {
  const Json changes = Json::parse(added);
  const Json removals = Json::parse(removed.value_or("{}"));
  if (changes.if_object() == nullptr || removals.if_object() == nullptr) {
    throw ArgumentError("attributes must be a JSON object");
  }
  node.update_attributes([&](Json& attributes) {
    if (!removed) {
      attributes = changes;
      return;
    }
    for (const Json::Member& removal : *removals.if_object()) attributes.erase(removal.first);
    set_all(*attributes.if_object(), *changes.if_object());
  });
}

template <class Handle>
nb::class_<Handle> bind_node(nb::module_& module, const char* name) {
  return nb::class_<Handle>(module, name)
      .def_prop_ro("zarr_format", &Handle::zarr_format)
      .def_prop_ro("path", [](const Handle& node) { return Name{node.path()}; })
      .def("metadata", [](const Handle& node) { return node.metadata().dump(); })
      .def("attributes", [](const Handle& node) { return node.attributes().dump(); })
      .def("edit_attributes", &edit_attributes<Handle>, kWithoutGil)
      .def("with_cache", &Handle::with_cache, kWithoutGil)
      .def("refresh", &Handle::refresh, kWithoutGil);
}

// The names go as JSON, since one may hold a lone surrogate.
std::string names_to_json(const std::vector<std::optional<std::string>>& given) {
  Json::Array names;
  for (const auto& name : given) names.push_back(name ? Json(*name) : Json());
  return Json::array(std::move(names)).dump();
}

// The bytes of float64 values in C order, and their shape.
using PackedCoefficient = std::optional<std::pair<nb::bytes, Shape>>;

std::optional<Coefficient> to_coefficient(const PackedCoefficient& given) {
  if (!given) return std::nullopt;
  std::vector<double> values(given->first.size() / sizeof(double));
  std::copy_n(given->first.c_str(), values.size() * sizeof(double),
              reinterpret_cast<char*>(values.data()));
  return Coefficient(std::move(values), given->second);
}

Array astype(const Array& array, nb::handle dtype, const PackedCoefficient& scale,
             const PackedCoefficient& offset, std::string_view mask, std::string_view masked) {
  const DataType type = from_numpy(dtype);
  const ConvertOptions options = {.scale = to_coefficient(scale),
                                  .offset = to_coefficient(offset),
                                  .mask = parse_list(mask),
                                  .masked = Json::parse(masked)};
  return without_gil([&] { return array.astype(type, options); });
}

Array decoded(const Array& array, std::string_view masked, std::optional<bool> fill_value_masks) {
  return array.decoded({.masked = Json::parse(masked), .fill_value_masks = fill_value_masks});
}

nb::class_<Array> bind_array(nb::module_& module) {
  return bind_node<Array>(module, "Array")
      .def_prop_ro("shape", [](const Array& array) { return to_tuple(array.shape()); })
      .def_prop_ro("chunks", [](const Array& array) { return to_tuple(array.chunks()); })
      .def_prop_ro("shards",
                   [](const Array& array) {
                     const std::optional<Shape> shards = array.shards();
                     return shards ? std::optional(to_tuple(*shards)) : std::nullopt;
                   })
      .def_prop_ro("fill_value",
                   [](const Array& array) {
                     const std::optional<std::string> element = array.fill_value();
                     return element ? std::optional(to_bytes(*element)) : std::nullopt;
                   })
      .def("dimension_names",
           [](const Array& array) { return names_to_json(array.dimension_names()); })
      .def("names_of_axes",
           [](const Array& array) { return names_to_json(binding::names_of_axes(array)); })
      .def_prop_ro("chunk_counts",
                   [](const Array& array) { return to_tuple(array.chunk_counts()); })
      .def_prop_ro("revision", &binding::revision_of)
      .def("write_chunk_sizes", &Array::write_chunk_sizes)
      .def("nchunks_initialized", &Array::nchunks_initialized, kWithoutGil)
      .def("count_stored", &binding::count_stored, kWithoutGil)
      .def("nbytes_stored", &Array::nbytes_stored, kWithoutGil)
      .def_prop_ro("fill_can_mask", &binding::fill_can_mask)
      .def("astype", &astype)
      .def("decoded", &decoded, kWithoutGil)
      .def("resize", &Array::resize, kWithoutGil);
}

void set_codecs(ArrayOptions& options, std::string_view filters, std::string_view serializer,
                std::optional<std::string_view> compressors) {
  options.filters = parse_list(filters);
  options.serializer = Json::parse(serializer);
  if (compressors) options.compressors = parse_list(*compressors);
}

template <auto kField>
void set_json(ArrayOptions& options, std::string_view text) {
  options.*kField = Json::parse(text);
}

void bind_array_options(nb::module_& module) {
  nb::class_<ArrayOptions>(module, "ArrayOptions")
      .def("__init__",
           [](ArrayOptions* self, Shape shape, nb::handle dtype) {
             new (self) ArrayOptions{.shape = std::move(shape), .dtype = from_numpy(dtype)};
           })
      .def_rw("chunks", &ArrayOptions::chunks)
      .def_rw("shards", &ArrayOptions::shards)
      .def_rw("fortran_order", &ArrayOptions::fortran_order)
      .def_rw("index_first", &ArrayOptions::index_first)
      .def_rw("dimension_names", &ArrayOptions::dimension_names)
      .def_rw("zarr_format", &ArrayOptions::zarr_format)
      .def_rw("overwrite", &ArrayOptions::overwrite)
      .def("set_codecs", &set_codecs)
      .def("translate_from",
           [](ArrayOptions& options, std::string_view document, int source_format) {
             binding::translate_for_xarray(options, Json::parse(document), source_format);
           })
      .def("set_attributes", &set_json<&ArrayOptions::attributes>)
      .def("set_chunk_grid", &set_json<&ArrayOptions::chunk_grid>)
      .def("set_chunk_key_encoding", &set_json<&ArrayOptions::chunk_key_encoding>)
      .def("set_fill_value", &set_json<&ArrayOptions::fill_value>);
}

// Returns `(name, is_array, node)` for each member. In place of a node that cannot be opened comes
// the exception that says why.
nb::list members(const Group& group, std::optional<int> max_depth) {
  nb::list listed;
  for (const Member& member : without_gil([&] { return group.members(max_depth); })) {
    const nb::object node = member.node ? nb::cast(Node(*member.node)) : exception_of(member.error);
    listed.append(nb::make_tuple(Name{member.name}, member.kind == NodeKind::kArray, node));
  }
  return listed;
}

// Binds a method of `Group` that takes a name.
template <auto kMethod>
auto by_name(const Group& group, const Name& name) {
  return without_gil([&] { return (group.*kMethod)(name.text); });
}

void bind_group(nb::module_& module) {
  bind_node<Group>(module, "Group")
      .def("contains",
           [](const Group& group, const Name& name) {
             return by_name<&Group::kind_of>(group, name).has_value();
           })
      .def("open", &by_name<&Group::open>)
      .def("open_array", &by_name<&Group::open_array>)
      .def("open_group", &by_name<&Group::open_group>)
      .def("erase", &by_name<&Group::erase>)
      .def("format_for_members", &binding::format_for_members, kWithoutGil)
      .def("members", &members)
      .def("create_group", [](const Group& group, const Name& name, std::string_view attributes,
                              bool overwrite) {
        const GroupOptions options{.attributes = Json::parse(attributes), .overwrite = overwrite};
        return without_gil([&] { return group.create_group(name.text, options); });
      });
}

template <auto kOpen>
auto open_node(const Location& place, bool writable, std::optional<int> zarr_format,
               std::optional<bool> use_consolidated) {
  return kOpen(place, {writable, zarr_format, use_consolidated});
}

Group create_group_at(const Location& place, std::string_view attributes,
                      std::optional<int> zarr_format, bool overwrite) {
  return create_group(place, {Json::parse(attributes), zarr_format, overwrite});
}

// Returns `(folder, path)`. The folder is None if the path is in the target's own store.
std::pair<std::optional<Name>, Name> staging_of(const binding::Overwrite& overwrite,
                                                const Location& target) {
  const Location& place = overwrite.staging;
  if (place.store == target.store) return {std::nullopt, Name{place.path}};
  return {Name{place.store->name()}, Name{place.path}};
}

void bind_overwrite(nb::module_& module) {
  nb::class_<binding::Overwrite>(module, "Replacement")
      .def("staging", &staging_of)
      .def("commit", [](const binding::Overwrite& self) { without_gil(self.commit); })
      .def("discard", [](const binding::Overwrite& self) { without_gil(self.discard); });
  module.def("begin_replacement", [](const Location& place, bool is_array) {
    const NodeKind kind = is_array ? NodeKind::kArray : NodeKind::kGroup;
    return without_gil([&] { return binding::begin_overwrite(place, kind); });
  });
}

void bind_functions(nb::module_& module) {
  module.def("open", &open_node<&blazarr::open>, kWithoutGil);
  module.def("open_array", &open_node<&open_array>, kWithoutGil);
  module.def("open_group", &open_node<&open_group>, kWithoutGil);
  module.def("create_array", &create_array, kWithoutGil);
  module.def("create_group", &create_group_at, kWithoutGil);
  module.def("consolidate_metadata", &consolidate_metadata, kWithoutGil);
  module.def("erase_node", &binding::erase_node, kWithoutGil);
  module.def("hierarchy_format", &binding::hierarchy_format, kWithoutGil);
  module.def("parse_dtype", [](std::string_view json) {
    return to_numpy(DataType::from_json(Json::parse(json)));
  });
  module.def("standard_metadata",
             [](const Array& array) { return binding::standard_metadata(array).dump(); });
}

}  // namespace

std::vector<Json> parse_list(std::string_view json) {
  const Json list = Json::parse(json);
  if (list.if_array() == nullptr) throw ArgumentError("expected a JSON list");
  return *list.if_array();
}

nb::class_<Array> bind_nodes(nb::module_& module) {
  nb::class_<Array> array = bind_array(module);
  bind_array_options(module);
  bind_group(module);
  bind_overwrite(module);
  bind_functions(module);
  return array;
}

}  // namespace blazarr::python
