#include <algorithm>

#include "base/text.h"
#include "format/array_document.h"
#include "format/same_layout.h"
#include "node/consolidation.h"
#include "node/metadata_io.h"
#include "store/key.h"
#include "tools/verify/checks.h"

namespace blazarr {
namespace {

// A library that consolidates may spell each document differently, so meanings are compared.
std::optional<std::string> array_difference(const NodeDocuments& stored,
                                            const NodeDocuments& consolidated) {
  if (stored.document == consolidated.document) return {};
  ArrayMetadata real = parse_array_metadata(stored);
  ArrayMetadata listed = parse_array_metadata(consolidated);
  if (real.shape != listed.shape) {
    return "the consolidated metadata has the shape " + format_shape(listed.shape) +
           ", and the array " + format_shape(real.shape);
  }
  if (real.dimension_names != listed.dimension_names) return "the dimension names differ";
  if (same_layout(real, listed)) return {};
  real.codecs = complete_codecs(real);
  listed.codecs = complete_codecs(listed);
  if (same_layout(real, listed)) return {};
  return "the type, chunks, codecs or fill value differ";
}

std::optional<std::string> difference(const NodeDocuments& stored,
                                      const NodeDocuments& consolidated) {
  if (stored.kind != consolidated.kind || stored.zarr_format != consolidated.zarr_format) {
    return "the consolidated metadata has another kind of node there";
  }
  try {
    if (stored.kind == NodeKind::kArray) {
      if (auto found = array_difference(stored, consolidated)) return found;
    }
    if (stored.attributes() == consolidated.attributes()) return {};
    return "the attributes differ";
  } catch (const Error& error) {
    return "the documents differ, and one cannot be read: " + error.cause();
  }
}

// The nodes below a group are a run of the sorted list.
std::span<const ScannedNode> nodes_below(const Hierarchy& hierarchy, std::string_view group) {
  const std::string prefix = folder_prefix(group);
  const auto begin = std::ranges::upper_bound(hierarchy.nodes, prefix, {}, &ScannedNode::path);
  return {begin, std::partition_point(begin, hierarchy.nodes.end(), [&](const ScannedNode& node) {
            return node.path.starts_with(prefix);
          })};
}

}  // namespace

void check_consolidated(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                        Findings& findings) {
  const int zarr_format = group.documents->zarr_format;
  const auto add = [&](const std::string& path, const std::optional<std::string>& reason) {
    if (!reason) return;
    findings.edit([&](VerifyReport& report) { report.stale.push_back({path, *reason}); });
  };
  findings.attempt(consolidated_key(group.path, zarr_format), [&] {
    std::shared_ptr<const ConsolidatedCatalog> consolidated;
    // `.zmetadata` also has the group's own attributes.
    if (auto whole =
            zarr_format == 2 ? load_group_from_zmetadata(store, group.path) : std::nullopt) {
      add(group.path, difference(*group.documents, *whole->documents));
      consolidated = whole->consolidated;
    } else if (std::optional<NodeDocuments> own = find_node(store, group.path, zarr_format)) {
      if (own->error) std::rethrow_exception(own->error);
      consolidated = load_consolidated(store, group.path, *own);
    }
    if (!consolidated) return;

    for (const ScannedNode& node : nodes_below(hierarchy, group.path)) {
      if (node.documents->error) continue;
      if (const auto entry = consolidated->find(node.path)) {
        add(node.path, difference(*node.documents, *entry));
      } else if (node.documents->zarr_format == zarr_format) {
        add(node.path, "not in the consolidated metadata");
      }
    }
    for (const FoundNode& node : consolidated->descendants(group.path, {})) {
      if (!std::ranges::binary_search(hierarchy.nodes, node.path, {}, &ScannedNode::path)) {
        add(node.path, "in the consolidated metadata, and not in the store");
      }
    }
  });
}

}  // namespace blazarr
