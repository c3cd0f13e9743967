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

class ConsolidatedCheck {
 public:
  ConsolidatedCheck(const Hierarchy& hierarchy, const ScannedNode& group, Findings& findings)
      : hierarchy_(hierarchy), group_(group), findings_(findings) {}

  void run(Store& store) const {
    const bool is_root = &group_ == &hierarchy_.nodes.front();
    if (is_root && hierarchy_.consolidated_error) {
      std::rethrow_exception(hierarchy_.consolidated_error);
    }
    if (is_root && !hierarchy_.consolidated) return;
    if (group_.documents->zarr_format == 2) {
      // `.zmetadata` also has the group's own attributes.
      if (const std::optional<LoadedGroup> found = load_group_from_zmetadata(store, group_.path)) {
        compare(group_, *found->documents);
        return compare_members(*found->consolidated);
      }
    }
    if (is_root) return compare_members(*hierarchy_.consolidated);
    std::optional<NodeDocuments> own = find_node(store, group_.path, group_.documents->zarr_format);
    if (const auto consolidated = own ? load_consolidated(store, group_.path, *own) : nullptr) {
      compare_members(*consolidated);
    }
  }

 private:
  void add(const std::string& path, const std::string& reason) const {
    findings_.edit([&](VerifyReport& report) { report.stale.push_back({path, reason}); });
  }

  void compare(const ScannedNode& node, const NodeDocuments& consolidated) const {
    if (const auto reason = difference(*node.documents, consolidated)) add(node.path, *reason);
  }

  void compare_members(const ConsolidatedCatalog& consolidated) const {
    for (const ScannedNode& node : nodes_below(hierarchy_, group_.path)) {
      if (node.documents->error) continue;
      if (const auto entry = consolidated.find(node.path)) {
        compare(node, *entry);
      } else if (node.documents->zarr_format == group_.documents->zarr_format) {
        add(node.path, "not in the consolidated metadata");
      }
    }
    for (const FoundNode& node : consolidated.descendants(group_.path, {})) {
      if (!std::ranges::binary_search(hierarchy_.nodes, node.path, {}, &ScannedNode::path)) {
        add(node.path, "in the consolidated metadata, and not in the store");
      }
    }
  }

  const Hierarchy& hierarchy_;
  const ScannedNode& group_;
  Findings& findings_;
};

}  // namespace

void check_consolidated(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                        Findings& findings) {
  // A link to a group above is not entered, so the hierarchy has nothing below it.
  if (&group != &hierarchy.nodes.front() &&
      StoreCatalog(store, group.documents->zarr_format).leads_back(group.path)) {
    return;
  }
  findings.attempt(consolidated_key(group.path, group.documents->zarr_format),
                   [&] { ConsolidatedCheck(hierarchy, group, findings).run(store); });
}

}  // namespace blazarr
