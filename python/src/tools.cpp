// `_core.verify`, `_core.Profile`, and `_core.copy` with the part that a Dask worker does. That
// makes a pyramid if its layout is a dict.
#include "module.h"

namespace blazarr::python {
namespace {

using EdgesTuple = std::optional<std::tuple<Shape, std::vector<std::string>, bool>>;
using CodecsText = std::optional<std::string>;

// Wraps a Python callable for use without the GIL. The caller keeps `callable` alive.
auto calling(nb::handle callable) {
  return [callable](const auto&... arguments) {
    const InPython in_python;
    callable(arguments...);
  };
}

ProgressCallback to_progress(nb::handle callable) {
  return callable.is_none() ? ProgressCallback() : calling(callable);
}

std::optional<Edges> to_edges(const EdgesTuple& edges) {
  return edges ? std::optional(std::make_from_tuple<Edges>(*edges)) : std::nullopt;
}

std::optional<std::vector<Json>> to_codecs(const CodecsText& text) {
  return text ? std::optional(parse_list(*text)) : std::nullopt;
}

nb::dict verify_store(const Location& place, bool require_all, nb::handle progress) {
  const VerifyOptions options = {.require_all = require_all, .progress = to_progress(progress)};
  const VerifyReport report = without_gil([&] { return verify(place, options); });
  nb::dict fields;
  nb::dict reasons;
  const auto add_findings = [&](const char* field, const std::vector<Finding>& findings) {
    std::vector<Name> keys;
    for (const auto& [key, reason] : findings) {
      keys.push_back({key});
      reasons[nb::cast(keys.back())] = Name{reason};
    }
    fields[field] = keys;
  };
  add_findings("stray", report.stray);
  add_findings("stale", report.stale);
  add_findings("unreadable", report.unreadable);
  add_findings("corrupt", report.corrupt);
  fields["missing"] = to_names(report.missing);
  fields["without_checksums"] = to_names(report.without_checksums);
  fields["reasons"] = reasons;
  fields["ok"] = report.ok;
  fields["listed"] = report.listed;
  fields["arrays"] = report.arrays;
  fields["chunks_decoded"] = report.chunks_decoded;
  fields["chunks_missing"] = report.chunks_missing;
  return fields;
}

// Takes the chunks, shards, filters, compressors and format, which all workers must agree on.
CopyOptions copy_options(const nb::tuple& layout) {
  return {.chunks = to_edges(nb::cast<EdgesTuple>(layout[0])),
          .shards = to_edges(nb::cast<EdgesTuple>(layout[1])),
          .filters = to_codecs(nb::cast<CodecsText>(layout[2])),
          .compressors = to_codecs(nb::cast<CodecsText>(layout[3])),
          .zarr_format = nb::cast<std::optional<int>>(layout[4])};
}

template <class T>
PerAxis<T> to_per_axis(nb::handle pair) {
  return {nb::cast<std::vector<T>>(pair[0]), nb::cast<std::vector<std::string>>(pair[1])};
}

PyramidOptions pyramid_options(const nb::dict& layout) {
  const auto method = nb::cast<std::optional<std::string>>(layout["method"]);
  return {.axes = nb::cast<std::string>(layout["axes"]),
          .scale = to_per_axis<double>(layout["scale"]),
          .units = to_per_axis<std::string>(layout["units"]),
          .levels = nb::cast<std::optional<int>>(layout["levels"]),
          .method = method ? std::optional(parse_downsampling(*method)) : std::nullopt,
          .chunks = to_edges(nb::cast<EdgesTuple>(layout["chunks"])),
          .shards = to_edges(nb::cast<EdgesTuple>(layout["shards"])),
          .compressors = to_codecs(nb::cast<CodecsText>(layout["compressors"])),
          .version = nb::cast<std::string>(layout["version"])};
}

binding::CopyOrPyramid options_for(nb::handle layout) {
  if (nb::isinstance<nb::dict>(layout)) return pyramid_options(nb::cast<nb::dict>(layout));
  return copy_options(nb::cast<nb::tuple>(layout));
}

binding::CopyFrom copy_from(nb::handle source) {
  if (nb::isinstance<Array>(source)) return nb::cast<Array>(source);
  return nb::cast<Location>(source);
}

void run_copy(nb::handle given, const Location& target, nb::handle layout, bool overwrite,
              bool resume, std::optional<std::uint64_t> memory, nb::handle progress, int workers,
              nb::handle spread) {
  binding::CopyOrPyramid options = options_for(layout);
  std::visit(
      [&](auto& own) {
        own.overwrite = overwrite;
        own.resume = resume;
        own.memory = memory;
        own.progress = to_progress(progress);
      },
      options);
  const binding::CopyFrom source = copy_from(given);
  const auto hand_out = spread.is_none() ? binding::RunCopyTasks() : calling(spread);
  without_gil([&] { binding::run_copy(source, target, options, workers, hand_out); });
}

nb::object join_copy(nb::handle given, const Location& target, nb::handle layout) {
  const binding::CopyFrom source = copy_from(given);
  const binding::CopyOrPyramid options = options_for(layout);
  return nb::cpp_function(without_gil([&] { return binding::join_copy(source, target, options); }),
                          kWithoutGil);
}

// The path of an image's last level, and the types of its axes.
nb::object coarsest_level(std::string_view attributes) {
  const std::optional<Image> image = image_in(Json::parse(attributes));
  if (!image) return nb::none();
  std::vector<Name> types;
  for (const ImageAxis& axis : image->axes) types.push_back({axis.type});
  return nb::make_tuple(Name{image->levels.back().path}, types);
}

}  // namespace

void bind_tools(nb::module_& module) {
  using nb::arg;
  module.def("verify", &verify_store, arg(), arg(), arg().none());
  module.def("copy", &run_copy, arg(), arg(), arg(), arg(), arg(), arg().none(), arg().none(),
             arg(), arg().none());
  module.def("join_copy", &join_copy);
  module.def("coarsest_level", &coarsest_level);
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def("stop", &Profile::stop)
      .def("stats", &Profile::stats)
      .def("stage_seconds", &Profile::stage_seconds)
      .def("wall_seconds", &Profile::wall_seconds)
      .def("advice", &Profile::advice)
      .def("report", &Profile::report)
      .def("save", &Profile::save, kWithoutGil);
}

}  // namespace blazarr::python
