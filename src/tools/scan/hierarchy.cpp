#include "tools/scan/hierarchy.h"

#include <algorithm>
#include <cerrno>

#include "format/array_document.h"
#include "node/consolidation.h"
#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "node/other_formats.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"

namespace blazarr {
namespace {

void add_consolidated_nodes(const Location& root, const Catalog& consolidated,
                            const Catalog& catalog, Hierarchy& hierarchy) {
  std::vector<ScannedNode> more;
  for (FoundNode& found : consolidated.descendants(root.path, {})) {
    if (std::ranges::binary_search(hierarchy.nodes, found.path, {}, &ScannedNode::path)) continue;
    more.push_back({std::move(found.path), std::move(found.documents), true});
  }
  IoScheduler(*root.store).for_each(std::ssize(more), [&](std::int64_t i) {
    ScannedNode& node = more[i];
    if (auto own = catalog.find(node.path)) {
      node.documents = std::move(own);
      node.is_only_consolidated = false;
    } else if (hierarchy.listed && !has_any_key(*root.store, node.path)) {
      node.documents = nullptr;
    }
  });
  for (ScannedNode& node : more) {
    if (node.documents) hierarchy.nodes.push_back(std::move(node));
  }
  std::ranges::sort(hierarchy.nodes, {}, &ScannedNode::path);
}

}  // namespace

Hierarchy scan_hierarchy(const Location& root) {
  std::optional<NodeDocuments> found = find_node(*root.store, root.path);
  if (!found) {
    refuse_other_format(*root.store, root.path);
    require_node(nullptr, *root.store, root.path, {});
  }
  const auto top = std::make_shared<NodeDocuments>(std::move(found).value());
  Hierarchy hierarchy;
  hierarchy.nodes.push_back({root.path, top});
  if (top->error || top->kind == NodeKind::kArray) return hierarchy;

  std::shared_ptr<const ConsolidatedCatalog> consolidated;
  std::exception_ptr damage;
  try {
    consolidated = load_consolidated(*root.store, root.path, *top);
  } catch (const MetadataError&) {
    damage = std::current_exception();
  }
  top->document.erase(kConsolidatedField);
  hierarchy.is_consolidated = consolidated || damage;

  const StoreCatalog catalog(*root.store, top->zarr_format);
  const std::exception_ptr refusal = try_listing([&] {
    for (FoundNode& node : catalog.descendants(root.path, {})) {
      hierarchy.nodes.push_back({std::move(node.path), std::move(node.documents)});
    }
  });
  hierarchy.listed = !refusal;
  if (consolidated) {
    add_consolidated_nodes(root, *consolidated, catalog, hierarchy);
  } else if (refusal) {
    std::rethrow_exception(damage ? damage : refusal);
  }
  return hierarchy;
}

std::shared_ptr<const StoredArray> open_scanned(const Location& root, const ScannedNode& node,
                                                const ViewCalls& view_calls) {
  checkpoint();
  const NodeDocuments& documents = *node.documents;
  const std::string key = join_path(node.path, document_key(documents.zarr_format, documents.kind));
  if (documents.error) std::rethrow_exception(documents.error);
  return located(*root.store, key, [&]() -> std::shared_ptr<const StoredArray> {
    const Json attributes = documents.attributes();
    if (documents.kind == NodeKind::kGroup) {
      check_group_document(documents.document, documents.zarr_format);
      return nullptr;
    }
    ArrayMetadata metadata = parse_array_metadata(documents);
    auto view = view_calls.empty() ? nullptr
                                   : std::make_shared<Converter>(metadata, attributes, view_calls);
    return std::make_shared<StoredArray>(
        root.store, node.path, std::move(metadata), std::nullopt,
        Freshness::Source{.origin = documents.origin,
                          .is_listed = [listed = node.is_only_consolidated] { return listed; }},
        std::move(view));
  });
}

std::exception_ptr try_listing(FunctionRef<void()> list) {
  try {
    list();
    return nullptr;
  } catch (const UnsupportedError&) {
    return std::current_exception();
  } catch (const StoreError& error) {
    if (error.code() != ENOTSUP) throw;
    return std::current_exception();
  }
}

}  // namespace blazarr
