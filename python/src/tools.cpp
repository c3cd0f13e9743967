// `_core.verify`, `_core.copy`, and the part of a copy that a Dask worker does.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "module.h"
#include "gil.h"
#include "store_handle.h"
#include "text.h"
#include "tools/copy/copier.h"

namespace blazarr::python {
namespace {

using EdgesTuple = std::optional<std::tuple<Shape, std::vector<std::string>, bool>>;
using CodecsText = std::optional<std::string_view>;

// For the thread that made the call, which keeps `callable` alive.
auto calling(nb::handle callable) {
  return [callable](const auto&... arguments) {
    const InterpreterPass pass;
    const nb::gil_scoped_acquire gil;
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
  if (!text) return {};
  const Json list = Json::parse(*text);
  if (list.if_array() == nullptr) throw ArgumentError("expected a JSON list");
  return *list.if_array();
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
  std::optional<Helpers> helpers;
  if (!spread.is_none()) helpers = {.count = workers, .run = calling(spread)};
  without_gil([&] { Copier::copy(request.source, request.target, options, helpers); });
}

Copier* join_copy(const CopyRequest& request) {
  CopyOptions options = request.options;
  options.resume = true;
  return without_gil([&] { return new Copier(request.source, request.target, options); });
}

}  // namespace

void bind_whole_stores(nb::module_& module) {
  using nb::arg;
  module.def("verify", &verify_store, arg(), arg(), arg(), arg().none());
  nb::class_<Copier>(module, "CopyHelper")
      .def("help", [](const Copier& copier, std::string_view run, std::int64_t begin,
                      std::int64_t end) { without_gil([&] { copier.help(run, begin, end); }); });
  nb::class_<CopyRequest>(module, "Copy")
      .def("__init__", &make_request, arg(), arg(), arg(), arg(), arg().none(), arg().none(),
           arg().none(), arg().none(), arg().none())
      .def("run", &run_copy, arg(), arg(), arg().none(), arg().none(), arg(), arg().none())
      .def("join", &join_copy, nb::rv_policy::take_ownership);
}

}  // namespace blazarr::python
