#include "node/consolidation.h"

#include "base/bytes.h"
#include "format/netcdf.h"
#include "node/ancestors.h"
#include "node/metadata_io.h"
#include "runtime/parallel.h"
#include "store/key.h"

namespace blazarr {
namespace {

// Takes no lock and parses nothing, since most groups have no summary.
bool may_have_summary(Store& store, std::string_view group, int zarr_format) {
  const std::string key = summary_key(group, zarr_format);
  if (zarr_format == 2) return store.open(key) != nullptr;
  const std::optional<StoredDocument> stored = find_document(store, key);
  return stored && stored->text.find(kSummaryField) != std::string::npos;
}

// Renews the entries of the node at `path`, and of the groups on the way, which may be new too.
// A folder on the way that has no document says nothing about the other nodes in it.
void renew_entries(Json& summary, Store& store, std::string_view group, std::string_view path,
                   int zarr_format) {
  const std::string_view changed = path;
  NamedNodes renewed;
  do {
    const std::string name = relative_path(path, group);
    std::optional<NodeDocuments> node = find_node(store, path, zarr_format);
    if (node && node->error) std::rethrow_exception(node->error);
    if (node || path == changed) {
      remove_from_summary(summary, zarr_format, name, !node || node->kind == NodeKind::kArray);
    }
    if (node) renewed.emplace(name, *std::move(node));
    path = parent_of(path);
  } while (path.size() > group.size());
  add_to_summary(summary, zarr_format, std::move(renewed));
}

void edit_summary(Store& store, std::string_view group, int zarr_format,
                  FunctionRef<void(Json&)> edit) {
  if (!may_have_summary(store, group, zarr_format)) return;
  edit_document(store, summary_key(group, zarr_format), [&](Json& document) {
    Json* summary = zarr_format == 2 ? &document : find_v3_summary(document);
    if (summary == nullptr || summary->is_null()) return false;
    edit(*summary);
    return true;
  });
}

void update_summary(Store& store, std::string_view group, std::string_view path, int zarr_format) {
  edit_summary(store, group, zarr_format,
               [&](Json& summary) { renew_entries(summary, store, group, path, zarr_format); });
}

// The nodes below `folder`, by their names in the summary of `group`.
NamedNodes nodes_below(Store& store, std::string_view group, std::string_view folder,
                       int zarr_format) {
  NamedNodes nodes;
  for (const auto& [path, node] : StoreCatalog(store, zarr_format).descendants(folder, {})) {
    if (node->error) std::rethrow_exception(node->error);
    if (node->zarr_format == zarr_format) nodes[relative_path(path, group)] = *node;
  }
  return nodes;
}

Json summarize(Store& store, std::string_view group, int zarr_format) {
  NamedNodes nodes = nodes_below(store, group, group, zarr_format);
  if (zarr_format == 2) nodes[""] = load_node(store, group, 2, NodeKind::kGroup);
  Json summary = empty_summary(zarr_format);
  add_to_summary(summary, zarr_format, std::move(nodes));
  return summary;
}

// The old one is not parsed, so that this also repairs it. False if it changed meanwhile: the new
// one may lack that change.
bool replace_v2_summary(Store& store, std::string_view group) {
  const std::unique_ptr<Transaction> transaction = store.begin(summary_key(group, 2));
  transaction->current();
  transaction->append(bytes_of(document_text(summarize(store, group, 2))));
  return transaction->commit();
}

// `origin` is that of the summary's own document.
std::shared_ptr<const SummaryCatalog> catalog_of(Json summary, const DocumentOrigin* origin,
                                                 Store& store, std::string_view path,
                                                 int zarr_format) {
  return located(store, summary_key(path, zarr_format), [&] {
    NamedNodes nodes = parse_summary(std::move(summary), zarr_format);
    for (auto& [name, node] : nodes) {
      node.origin = std::make_shared<DocumentOrigin>();
      if (origin != nullptr) node.origin->trusted_before = origin->members_trusted_before;
      if (!may_hide_netcdf(node) || !is_valid_key(name)) continue;
      node = find_node(store, join_path(path, name), 2).value_or(node);
    }
    return std::make_shared<SummaryCatalog>(path, zarr_format, std::move(nodes));
  });
}

struct V2Summary {
  Json json;
  std::shared_ptr<DocumentOrigin> origin;
};

std::optional<V2Summary> read_v2_summary(Store& store, std::string_view path) {
  const std::string key = summary_key(path, 2);
  const std::optional<StoredDocument> stored = find_document(store, key);
  if (!stored) return std::nullopt;
  return V2Summary{located(store, key, [&] { return Json::parse(stored->text); }),
                   stored->origin()};
}

}  // namespace

std::string summary_key(std::string_view group, int zarr_format) {
  return join_path(group, zarr_format == 2 ? kV2SummaryKey : kV3Key);
}

std::shared_ptr<const SummaryCatalog> load_summary(Store& store, std::string_view path,
                                                   NodeDocuments& group) {
  if (group.zarr_format == 2) {
    std::optional<V2Summary> own = read_v2_summary(store, path);
    return own ? catalog_of(std::move(own->json), own->origin.get(), store, path, 2) : nullptr;
  }
  Json* const found = find_v3_summary(group.document);
  if (found == nullptr) return nullptr;
  return catalog_of(std::move(*found), group.origin.get(), store, path, 3);
}

std::optional<SummarizedGroup> load_from_v2_summary(Store& store, std::string_view path) {
  std::optional<V2Summary> summary = read_v2_summary(store, path);
  const Json* entries = summary ? summary->json.find("metadata") : nullptr;
  const Json* document = entries != nullptr ? entries->find(kV2GroupKey) : nullptr;
  if (!summary || document == nullptr) return std::nullopt;
  NodeDocuments group = {.zarr_format = 2, .kind = NodeKind::kGroup, .document = *document};
  if (const Json* attributes = entries->find(kV2AttributesKey)) group.v2_attributes = *attributes;
  return SummarizedGroup{
      .documents = std::move(group),
      .summary = catalog_of(std::move(summary->json), summary->origin.get(), store, path, 2)};
}

void store_summary(Store& store, std::string_view path, int zarr_format) {
  const std::string key = summary_key(path, zarr_format);
  if (zarr_format == 2) {
    while (!located(store, key, [&] { return replace_v2_summary(store, path); })) checkpoint();
    return;
  }
  edit_document(store, key, [&](Json& document) {
    if (document.is_null()) require_node(nullptr, store, path, NodeKind::kGroup);
    document.set(kSummaryField, summarize(store, path, 3));
    return true;
  });
}

void withdraw_from_summaries(Store& store, std::string_view path) {
  // Of a link, only the link is erased.
  const FollowLink follow = store.is_link(path) ? FollowLink::kNo : FollowLink::kYes;
  for (const int zarr_format : {2, 3}) {
    for_each_group_above(store, path, zarr_format, follow,
                         [&](Store& in, std::string_view group, std::string_view node) {
                           edit_summary(in, group, zarr_format, [&](Json& summary) {
                             remove_from_summary(summary, zarr_format, relative_path(node, group),
                                                 true);
                           });
                         });
  }
}

void erase_summary(Store& store, std::string_view path, int zarr_format) {
  const std::string key = summary_key(path, zarr_format);
  if (zarr_format == 2) return store.erase(key);
  edit_document(store, key, [](Json& document) { return document.erase(kSummaryField); });
}

void update_summaries(Store& store, std::string_view path, int zarr_format) {
  // A v2 summary also holds its own group's documents.
  if (zarr_format == 2) update_summary(store, path, path, 2);
  for_each_group_above(store, path, zarr_format, FollowLink::kYes,
                       [&](Store& in, std::string_view group, std::string_view node) {
                         update_summary(in, group, node, zarr_format);
                       });
}

void add_tree_to_summaries(Store& store, std::string_view path, int zarr_format) {
  const auto add = [&](Store& in, std::string_view group, std::string_view node) {
    edit_summary(in, group, zarr_format, [&](Json& summary) {
      remove_from_summary(summary, zarr_format, relative_path(node, group), true);
      renew_entries(summary, in, group, node, zarr_format);
      add_to_summary(summary, zarr_format, nodes_below(in, group, node, zarr_format));
    });
  };
  for_each_group_above(store, path, zarr_format, FollowLink::kYes, add);
}

}  // namespace blazarr
