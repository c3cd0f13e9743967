// Plans a copy: a node for each of the source's, and the steps that fill its arrays.
#include <fmt/format.h>

#include "format/array_document.h"
#include "node/metadata_io.h"
#include "store/zip/ozx.h"
#include "tools/copy/copy_plan.h"
#include "tools/copy/ome_conversion.h"
#include "tools/copy/rechunk_steps.h"

namespace blazarr {
namespace {

struct TargetArray {
  std::shared_ptr<const StoredArray> array;
  TargetMetadata metadata = {};
};

std::vector<TargetArray> describe_npy(const SourceHierarchy& source, const CopyOptions& options,
                                      CopyPlan& plan, UnfinishedCopy& destination) {
  if (source.nodes().front().documents->kind != NodeKind::kArray) {
    throw ArgumentError("a .npy file holds one array, and this is a group",
                        source.location().store->name(), source.location().path);
  }
  if (options.chunks || options.shards || options.filters || options.compressors ||
      options.zarr_format) {
    throw ArgumentError("a .npy file has no chunks, shards, codecs or Zarr format to choose");
  }
  const StoredArray& from = *source.arrays().front().chunks.array;
  const std::shared_ptr<NpyStore> file = destination.bind_npy(from.dtype(), from.layout().shape);
  plan.add_node({"", {.zarr_format = 2, .document = file->document()}});
  return {{std::make_shared<StoredArray>(file, "", parse_array_metadata(file->document(), 2))}};
}

// A group does not show members of another format, so a copy into a hierarchy takes its format.
std::optional<int> format_at(const Location& target, std::optional<int> asked) {
  if (is_ozx(target.store->name())) asked = ozx_format(asked);
  const std::optional<int> of_hierarchy = check_ancestry(target, asked).zarr_format;
  return asked ? asked : of_hierarchy;
}

std::vector<TargetArray> describe_nodes(const SourceHierarchy& source, const CopyOptions& options,
                                        std::optional<int> zarr_format, CopyPlan& plan,
                                        const Location& home) {
  std::vector<DimensionNames> axes;
  for (const auto& array : source.arrays()) axes.push_back(source.source_of(array).axes());
  if (options.chunks) check_edges(*options.chunks, "chunks", axes);
  if (options.shards) check_edges(*options.shards, "shards", axes);
  const bool foreign = dynamic_cast<NpyStore*>(source.location().store.get()) != nullptr;
  const OmeConversion ome(*source.location().store, source.nodes(), zarr_format);

  std::vector<TargetArray> arrays;
  for (const ScannedNode& node : source.nodes()) {
    checkpoint();
    const NodeDocuments& documents = *node.documents;
    const int format = zarr_format.value_or(foreign ? 3 : documents.zarr_format);
    const std::string path = join_path(home.path, relative_path(node.path, source.location().path));
    if (documents.kind == NodeKind::kGroup) {
      const bool same = format == documents.zarr_format;
      plan.add_node({path, same ? documents : new_group(format, ome.group_attributes(node))});
      continue;
    }
    located(*home.store, path, [&] {
      TargetMetadata metadata = make_target_metadata(
          source.source_of(source.arrays()[arrays.size()]), options, format, foreign);
      ome.adapt_array(node, metadata.documents.document);
      auto array = std::make_shared<StoredArray>(
          home.store, path, parse_array_metadata(metadata.documents.document, format));
      plan.add_node({path, std::exchange(metadata.documents, {})});
      arrays.push_back({std::move(array), std::move(metadata)});
    });
  }
  return arrays;
}

}  // namespace

CopyJob make_job(const CopySource& source, const Location& target, const CopyOptions& options) {
  const auto fill_plan = [=](CopyPlan& plan, UnfinishedCopy& destination) {
    const Location& home = destination.home();
    SourceHierarchy opened(source);
    const std::vector<TargetArray> arrays =
        destination.is_npy()
            ? describe_npy(opened, options, plan, destination)
            : describe_nodes(opened, options, format_at(target, options.zarr_format), plan, home);
    const SourceHierarchy& listed = plan.add_source(std::move(opened));
    if (listed.is_consolidated()) plan.consolidate();
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const auto& [node, chunks, dimensions] = listed.arrays()[i];
      const Location scratch = {home.store,
                                join_path(home.path, fmt::format(".blazarr-copy-{}-", node))};
      plan.add_steps(plan_rechunk_steps(
          {chunks, arrays[i].array, arrays[i].metadata, plan.memory(), scratch}));
    }
  };
  return {source.location, target,           options.overwrite, options.resume,
          options.memory,  options.progress, fill_plan};
}

}  // namespace blazarr
