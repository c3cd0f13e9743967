#include "node/consolidation.h"

#include "base/bytes.h"
#include "format/netcdf.h"
#include "node/ancestors.h"
#include "node/last_loaded.h"
#include "node/metadata_io.h"
#include "runtime/parallel.h"
#include "store/key.h"
#include "store/reference/reference_table.h"

namespace blazarr {
namespace {

// Takes no lock and parses nothing, since most groups are not consolidated.
bool may_be_consolidated(Store& store, std::string_view group, int zarr_format) {
  const std::string key = consolidated_key(group, zarr_format);
  if (zarr_format == 2) return store.open(key) != nullptr;
  const std::optional<StoredDocument> stored = find_document(store, key);
  return stored && stored->text.find(kConsolidatedField) != std::string::npos;
}

// Updates the entries of the node at `path`, and of the groups between it and `group`, which may be
// new too. If a folder in between has no document, the entries of the other nodes in it stay.
void update_entries(Json& consolidated, Store& store, std::string_view group, std::string_view path,
                    int zarr_format) {
  const std::string_view changed = path;
  NamedNodes updated;
  do {
    const std::string name = relative_path(path, group);
    std::optional<NodeDocuments> node = find_node(store, path, zarr_format);
    if (node && node->error) std::rethrow_exception(node->error);
    if (node || path == changed) {
      remove_from_consolidated(consolidated, zarr_format, name,
                               !node || node->kind == NodeKind::kArray);
    }
    if (node) updated.emplace(name, *std::move(node));
    path = parent_of(path);
  } while (path.size() > group.size());
  add_to_consolidated(consolidated, zarr_format, std::move(updated));
}

void edit_consolidated(Store& store, std::string_view group, int zarr_format,
                       FunctionRef<void(Json&)> edit) {
  if (!may_be_consolidated(store, group, zarr_format)) return;
  edit_document(store, consolidated_key(group, zarr_format), [&](Json& document) {
    Json* consolidated = zarr_format == 2 ? &document : find_v3_consolidated(document);
    if (consolidated == nullptr || consolidated->is_null()) return false;
    edit(*consolidated);
    return true;
  });
}

// The nodes below `folder`, by their paths from `group`.
NamedNodes nodes_below(Store& store, std::string_view group, std::string_view folder,
                       int zarr_format) {
  NamedNodes nodes;
  for (const auto& [path, node] : StoreCatalog(store, zarr_format).descendants(folder, {})) {
    if (node->error) std::rethrow_exception(node->error);
    if (node->zarr_format == zarr_format) nodes[relative_path(path, group)] = *node;
  }
  return nodes;
}

Json build_consolidated(Store& store, std::string_view group, int zarr_format) {
  NamedNodes nodes = nodes_below(store, group, group, zarr_format);
  if (zarr_format == 2) nodes[""] = load_node(store, group, 2, NodeKind::kGroup);
  Json consolidated = empty_consolidated(zarr_format);
  add_to_consolidated(consolidated, zarr_format, std::move(nodes));
  return consolidated;
}

// The old document is not parsed, so this also repairs a damaged one. Returns false if it changed
// meanwhile, because the new document may lack that change.
bool try_replace_zmetadata(Store& store, std::string_view group) {
  const std::unique_ptr<Transaction> transaction = store.begin(consolidated_key(group, 2));
  transaction->current();
  transaction->append(bytes_of(document_text(build_consolidated(store, group, 2))));
  return transaction->commit();
}

// The watch reads the consolidated metadata on its first call, and again whenever that has changed.
ConsolidatedCatalog::Watch make_watch(std::string group, int zarr_format) {
  // Either member may be null.
  struct Seen {
    std::shared_ptr<const Snapshot> version;
    std::shared_ptr<const ConsolidatedCatalog> consolidated;
  };
  const auto latest = std::make_shared<Latest<Seen>>(std::make_shared<Seen>());
  return [latest, group = std::move(group), zarr_format](Store& store, std::string_view path) {
    if (const auto seen = latest->get(); !seen->version || !seen->version->is_current()) {
      latest->reload([&] {
        // The version is taken first, so that a change during the load causes another load.
        auto next = std::make_shared<Seen>();
        next->version = store.open(consolidated_key(group, zarr_format));
        if (std::optional<NodeDocuments> node = find_node(store, group, zarr_format)) {
          next->consolidated = load_consolidated(store, group, *node);
        }
        return next;
      });
    }
    const auto seen = latest->get();
    return seen->consolidated && seen->consolidated->find(path);
  };
}

// `origin` belongs to the document that `consolidated` was read from.
std::shared_ptr<const ConsolidatedCatalog> catalog_of(Json consolidated,
                                                      const DocumentOrigin* origin, Store& store,
                                                      std::string_view path, int zarr_format) {
  return located(store, consolidated_key(path, zarr_format), [&] {
    NamedNodes nodes = parse_consolidated(std::move(consolidated), zarr_format);
    for (auto& [name, node] : nodes) {
      node.origin = std::make_shared<DocumentOrigin>();
      if (origin != nullptr) node.origin->trusted_before = origin->members_trusted_before;
      if (!may_hide_netcdf(node) || !is_valid_key(name)) continue;
      node = find_node(store, join_path(path, name), 2).value_or(node);
    }
    return std::make_shared<ConsolidatedCatalog>(path, std::move(nodes),
                                                 make_watch(std::string(path), zarr_format));
  });
}

}  // namespace

std::string consolidated_key(std::string_view group, int zarr_format) {
  return join_path(group, zarr_format == 2 ? kV2ConsolidatedKey : kV3Key);
}

std::shared_ptr<const ConsolidatedCatalog> load_consolidated(Store& store, std::string_view path,
                                                             NodeDocuments& group) {
  if (group.zarr_format == 2) {
    std::optional<ParsedDocument> own = read_document(store, consolidated_key(path, 2));
    return own ? catalog_of(std::move(own->json), own->origin.get(), store, path, 2) : nullptr;
  }
  Json* const found = find_v3_consolidated(group.document);
  if (found == nullptr) return nullptr;
  return catalog_of(std::move(*found), group.origin.get(), store, path, 3);
}

LoadedGroup load_group(const Location& location, NodeDocuments documents,
                       std::optional<bool> use_consolidated) {
  const std::shared_ptr<Store>& store = location.store;
  const std::string& path = location.path;
  auto consolidated =
      use_consolidated == false ? nullptr : load_consolidated(*store, path, documents);
  if (use_consolidated == true && !consolidated) {
    throw ArgumentError(
        "Consolidated metadata requested with 'use_consolidated=True' but not found", store->name(),
        path);
  }
  documents.document.erase(kConsolidatedField);
  return {std::make_shared<NodeDocuments>(std::move(documents)), std::move(consolidated)};
}

std::optional<LoadedGroup> load_group_from_zmetadata(Store& store, std::string_view path) {
  std::optional<ParsedDocument> consolidated = read_document(store, consolidated_key(path, 2));
  const Json* entries = consolidated ? consolidated->json.find("metadata") : nullptr;
  const Json* document = entries != nullptr ? entries->find(kV2GroupKey) : nullptr;
  if (!consolidated || document == nullptr) return std::nullopt;
  // Taken for Zarr, they would have every chunk absent.
  if (consolidated->json.find("record_size") != nullptr)
    throw UnsupportedError(std::string(kParquetReferences), store.name(), path);
  NodeDocuments group = {.zarr_format = 2, .kind = NodeKind::kGroup, .document = *document};
  if (const Json* attributes = entries->find(kV2AttributesKey)) group.v2_attributes = *attributes;
  return LoadedGroup{
      std::make_shared<NodeDocuments>(std::move(group)),
      catalog_of(std::move(consolidated->json), consolidated->origin.get(), store, path, 2)};
}

void store_consolidated(Store& store, std::string_view path, int zarr_format) {
  const std::string key = consolidated_key(path, zarr_format);
  if (zarr_format == 2) {
    while (!located(store, key, [&] { return try_replace_zmetadata(store, path); })) checkpoint();
    return;
  }
  edit_document(store, key, [&](Json& document) {
    if (document.is_null()) require_node(nullptr, store, path, NodeKind::kGroup);
    document.set(kConsolidatedField, build_consolidated(store, path, 3));
    return true;
  });
}

void remove_from_consolidated_above(Store& store, std::string_view path) {
  // Erasing a link leaves the node that it leads to.
  const FollowLink follow = store.is_link(path) ? FollowLink::kNo : FollowLink::kYes;
  for (const int zarr_format : {2, 3}) {
    for_each_group_above(store, path, zarr_format, follow,
                         [&](Store& in, std::string_view group, std::string_view node) {
                           edit_consolidated(in, group, zarr_format, [&](Json& consolidated) {
                             remove_from_consolidated(consolidated, zarr_format,
                                                      relative_path(node, group), true);
                           });
                         });
  }
}

void erase_consolidated(Store& store, std::string_view path, int zarr_format) {
  const std::string key = consolidated_key(path, zarr_format);
  if (zarr_format == 2) return store.erase(key);
  edit_document(store, key, [](Json& document) { return document.erase(kConsolidatedField); });
}

void update_consolidated_above(Store& store, std::string_view path, int zarr_format) {
  const auto update = [&](Store& in, std::string_view group, std::string_view node) {
    edit_consolidated(in, group, zarr_format, [&](Json& consolidated) {
      update_entries(consolidated, in, group, node, zarr_format);
    });
  };
  // `.zmetadata` also holds the documents of its own group.
  if (zarr_format == 2) update(store, path, path);
  for_each_group_above(store, path, zarr_format, FollowLink::kYes, update);
}

void add_tree_to_consolidated_above(Store& store, std::string_view path,
                                    const NodeDocuments& root) {
  const int zarr_format = root.zarr_format;
  if (root.kind == NodeKind::kArray) return update_consolidated_above(store, path, zarr_format);
  const auto add = [&](Store& in, std::string_view group, std::string_view node) {
    edit_consolidated(in, group, zarr_format, [&](Json& consolidated) {
      remove_from_consolidated(consolidated, zarr_format, relative_path(node, group), true);
      update_entries(consolidated, in, group, node, zarr_format);
      add_to_consolidated(consolidated, zarr_format, nodes_below(in, group, node, zarr_format));
    });
  };
  for_each_group_above(store, path, zarr_format, FollowLink::kYes, add);
}

}  // namespace blazarr
