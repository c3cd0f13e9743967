#include "node/erase_node.h"

#include <algorithm>
#include <array>
#include <functional>

#include "engine/cache/invalidation.h"
#include "format/json_fields.h"
#include "node/ancestors.h"
#include "node/consolidation.h"
#include "node/metadata_io.h"
#include "node/progress_record.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"

namespace blazarr {
namespace {

// They are erased in this order. `zarr.json` is last, since it hides any v2 document beside it.
constexpr std::array kDocumentKeys = {kProgressKey, kV2ConsolidatedKey, kV2GroupKey,
                                      kV2ArrayKey,  kV2AttributesKey,   kV3Key};

void for_each_path(const Store& store, std::string_view folder,
                   const std::vector<std::string>& names,
                   FunctionRef<void(const std::string&)> visit) {
  IoScheduler(store).for_each(std::ssize(names),
                              [&](std::int64_t i) { visit(join_path(folder, names[i])); },
                              {.max_grain = 16});
}

struct Roles {
  bool array = false;
  bool group = false;
  bool has_v3_consolidated = false;
};

// A folder may be an array in one format and a group in the other, and a damaged `zarr.json` could
// be either.
Roles roles_of(Store& store, std::string_view path, const FolderContents& contents) {
  Roles roles = {.array = contents.has(kV2ArrayKey) || contents.is_half_erased(),
                 .group = contents.has(kV2GroupKey)};
  if (const std::optional<NodeDocuments> node = find_node(store, path, 3)) {
    roles.array |= node->kind == NodeKind::kArray;
    roles.group |= node->kind == NodeKind::kGroup || node->error;
    roles.has_v3_consolidated = optional_field(node->document, kConsolidatedField) != nullptr;
  }
  return roles;
}

void erase_tree(Store& store, std::string_view path);

void erase_contents(Store& store, std::string_view path, const FolderContents& contents,
                    Staged staged) {
  if (staged == Staged::kErase &&
      std::ranges::count(contents.listing.folders, kStagingFolder) > 0) {
    store.erase_folder(join_path(path, kStagingFolder));
  }
  const Roles roles = roles_of(store, path, contents);
  if (roles.group) {
    if (contents.has(kV2ConsolidatedKey)) erase_consolidated(store, path, 2);
    if (roles.has_v3_consolidated) erase_consolidated(store, path, 3);
    for_each_path(store, path, contents.listing.folders,
                  [&](const std::string& member) { erase_tree(store, member); });
  }
  const bool marks = roles.array && store.holds() == Store::Holds::kAnything;
  if (marks) store.put(join_path(path, kErasingKey), "");
  for (const std::string_view key : kDocumentKeys) {
    if (!contents.has(key)) continue;
    store.erase(join_path(path, key));
    // A power cut must not leave a progress record that counts erased rows.
    if (key == kProgressKey) store.sync_folder(path);
  }
  if (!roles.array) return;
  FolderListing left = store.list_folder(path);
  std::erase_if(left.keys, std::not_fn(is_chunk_name));
  std::erase_if(left.folders, std::not_fn(is_chunk_name));
  for_each_path(store, path, left.keys, [&](const std::string& key) {
    store.erase(key, Transaction::Contents::kNewChunks);
  });
  for_each_path(store, path, left.folders,
                [&](const std::string& folder) { store.erase_folder(folder); });
  if (marks || contents.is_half_erased()) store.erase(join_path(path, kErasingKey));
}

void erase_tree(Store& store, std::string_view path) {
  const FolderContents contents(store, path);
  if (!contents.is_zarr()) return;
  // What a link leads to belongs to another hierarchy.
  if (!store.is_link(path)) {
    erase_contents(store, path, contents, Staged::kErase);
    if (has_any_key(store, path)) return;
  }
  store.erase_folder(path);
}

void update_consolidated_in_both_formats(Store& store, std::string_view path) {
  for (const int zarr_format : {2, 3}) update_consolidated_above(store, path, zarr_format);
}

}  // namespace

bool FolderContents::has(std::string_view key) const {
  return std::ranges::find(listing.keys, key) != listing.keys.end();
}

bool FolderContents::is_zarr() const { return std::ranges::any_of(listing.keys, is_reserved_name); }

bool is_chunk_name(std::string_view name) {
  if (name == "c") return true;
  if (name.starts_with("c.")) name.remove_prefix(2);
  return !name.empty() && name.find_first_not_of("0123456789.") == std::string_view::npos;
}

bool is_reserved_name(std::string_view name) {
  return name == kErasingKey || std::ranges::find(kDocumentKeys, name) != kDocumentKeys.end();
}

bool has_any_key(Store& store, std::string_view folder) {
  checkpoint();
  const FolderListing listing = store.list_folder(folder);
  return !listing.keys.empty() ||
         std::ranges::any_of(listing.folders, [&](const std::string& name) {
           return name != kStagingFolder && has_any_key(store, join_path(folder, name));
         });
}

void clear_node(Store& store, std::string_view path, Staged staged) {
  store.check_conditional_writes(join_path(path, kV3Key));
  const FolderInvalidation change(store, path);
  remove_from_consolidated_above(store, path);
  if (store.is_link(path)) {
    store.erase_folder(path);
  } else {
    erase_contents(store, path, FolderContents(store, path), staged);
  }
  update_consolidated_in_both_formats(store, path);
}

void erase_node(Store& store, std::string_view path) {
  const FolderInvalidation change(store, path);
  remove_from_consolidated_above(store, path);
  erase_tree(store, path);
  update_consolidated_in_both_formats(store, path);
}

}  // namespace blazarr
