// `_core.verify`, `_core.Copy` with the part that a Dask worker does, and `_core.Profile`.
#include "module.h"

namespace blazarr::python {
namespace {

using EdgesTuple = std::optional<std::tuple<Shape, std::vector<std::string>, bool>>;
using CodecsText = std::optional<std::string_view>;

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

std::optional<std::vector<Json>> to_codecs(CodecsText text) {
  return text ? std::optional(parse_list(*text)) : std::nullopt;
}

nb::dict verify_store(const StoreHandle& store, const Name& path, bool require_all,
                      nb::handle progress) {
  const VerifyOptions options = {.require_all = require_all, .progress = to_progress(progress)};
  const VerifyReport report =
      without_gil([&] { return verify({store.store, path.text}, options); });
  nb::dict fields;
  nb::dict reasons;
  const auto add_keys = [&](const char* field, const std::vector<std::string>& keys) {
    nb::list list;
    for (const std::string& key : keys) list.append(Name{key});
    fields[field] = list;
  };
  const auto add_findings = [&](const char* field, const std::vector<Finding>& findings) {
    std::vector<std::string> keys;
    for (const auto& [key, reason] : findings) {
      reasons[nb::cast(Name{keys.emplace_back(key)})] = Name{reason};
    }
    add_keys(field, keys);
  };
  add_findings("stray", report.stray);
  add_findings("stale", report.stale);
  add_findings("unreadable", report.unreadable);
  add_findings("corrupt", report.corrupt);
  add_keys("missing", report.missing);
  add_keys("without_checksums", report.without_checksums);
  fields["reasons"] = reasons;
  fields["ok"] = report.ok;
  fields["listed"] = report.listed;
  fields["arrays"] = report.arrays;
  fields["chunks_decoded"] = report.chunks_decoded;
  fields["chunks_missing"] = report.chunks_missing;
  return fields;
}

struct CopyRequest {
  Location source;
  Location target;
  CopyOptions options;
};

void make_request(CopyRequest* self, const StoreHandle& source, const Name& source_path,
                  const StoreHandle& target, const Name& target_path, const EdgesTuple& chunks,
                  const EdgesTuple& shards, CodecsText filters, CodecsText compressors,
                  std::optional<int> zarr_format) {
  new (self) CopyRequest{.source = {source.store, source_path.text},
                         .target = {target.store, target_path.text},
                         .options = {.chunks = to_edges(chunks),
                                     .shards = to_edges(shards),
                                     .filters = to_codecs(filters),
                                     .compressors = to_codecs(compressors),
                                     .zarr_format = zarr_format}};
}

void run_copy(const CopyRequest& request, bool overwrite, bool resume,
              std::optional<std::uint64_t> memory, nb::handle progress, int workers,
              nb::handle spread) {
  CopyOptions options = request.options;
  options.overwrite = overwrite;
  options.resume = resume;
  options.memory = memory;
  options.progress = to_progress(progress);
  without_gil([&] {
    if (spread.is_none()) return copy(request.source, request.target, options);
    binding::copy_with_workers(request.source, request.target, options, workers, calling(spread));
  });
}

struct CopyWorker {
  binding::RunCopyTasks run_tasks;
};

CopyWorker join_copy(const CopyRequest& request) {
  return {without_gil(
      [&] { return binding::join_copy(request.source, request.target, request.options); })};
}

}  // namespace

void bind_tools(nb::module_& module) {
  using nb::arg;
  module.def("verify", &verify_store, arg(), arg(), arg(), arg().none());
  nb::class_<CopyWorker>(module, "CopyHelper")
      .def("help",
           [](const CopyWorker& worker, const std::string& run, std::int64_t begin,
              std::int64_t end) { without_gil([&] { worker.run_tasks(run, begin, end); }); });
  nb::class_<CopyRequest>(module, "Copy")
      .def("__init__", &make_request, arg(), arg(), arg(), arg(), arg().none(), arg().none(),
           arg().none(), arg().none(), arg().none())
      .def("run", &run_copy, arg(), arg(), arg().none(), arg().none(), arg(), arg().none())
      .def("join", &join_copy);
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
