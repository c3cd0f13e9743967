// Creates arrays and groups. Nothing is erased or written until the new metadata has been checked.
#include "node/create/create_node.h"

#include <algorithm>
#include <cerrno>

#include "engine/cache/invalidation.h"
#include "node/array_state.h"
#include "node/consolidation.h"
#include "node/create/new_array.h"
#include "node/dimension_names.h"
#include "node/erase_node.h"
#include "node/group_state.h"
#include "node/metadata_io.h"
#include "node/other_formats.h"
#include "node/progress_record.h"
#include "runtime/parallel.h"

namespace blazarr {

NodeDocuments new_node(int zarr_format, NodeKind kind, Json document, const Json& attributes) {
  NodeDocuments node = {.zarr_format = zarr_format, .kind = kind, .document = std::move(document)};
  if (zarr_format == 2) {
    node.v2_attributes = as_attributes(&attributes);
    document_text(node.v2_attributes);  // throws now if they cannot be stored
  } else {
    node.document.set("attributes", as_attributes(&attributes));
  }
  return node;
}

NodeDocuments new_group(int zarr_format, const Json& attributes) {
  Json document = Json::object({{"zarr_format", zarr_format}});
  if (zarr_format == 3) document.set("node_type", "group");
  return new_node(zarr_format, NodeKind::kGroup, std::move(document), attributes);
}

namespace {

// Stores the documents unless another node is there. Creators of different kinds or formats use
// different keys, so each checks for the others after it has written. Two can never both win.
bool claim(Store& store, std::string_view path, const NodeDocuments& node, std::string_view text) {
  const std::string_view own_key = document_key(node.zarr_format, node.kind);
  if (!create_document(store, join_path(path, own_key), text)) return false;
  for (const std::string_view key : {kV3Key, kV2ArrayKey, kV2GroupKey}) {
    if (key == own_key || !store.open(join_path(path, key))) continue;
    store.erase(join_path(path, own_key));
    return false;
  }
  if (node.zarr_format == 3) return true;
  edit_document(store, join_path(path, kV2AttributesKey), [&](Json& stored) {
    // The node is visible by now, so someone may have set attributes already.
    Json attributes = node.v2_attributes;
    if (const Json::Object* others = stored.if_object()) {
      for (const auto& [name, value] : *others) attributes.set(name, value);
    }
    stored = std::move(attributes);
    return true;
  });
  return true;
}

void refuse_foreign_folder(const Store& store, std::string_view path,
                           const FolderContents& contents) {
  if (const std::optional<std::string> other = describe_folder(contents.listing)) {
    throw StoreError(EEXIST, *other, store.name(), path);
  }
}

void create_parents(const Ancestry& ancestry, int zarr_format) {
  const NodeDocuments group = new_group(zarr_format, {});
  for (const Location& parent : ancestry.missing) {
    const std::string& path = parent.path;
    Store& store = *parent.store;
    const FolderContents contents(store, path);
    refuse_foreign_folder(store, path, contents);
    if (contents.is_half_erased()) clear_node(store, path);
    while (!claim(store, path, group, document_text(group.document))) {
      checkpoint();
      const std::optional<NodeDocuments> rival = find_node(store, path);
      if (!rival) continue;
      require_node(&*rival, store, path, NodeKind::kGroup);
      break;
    }
  }
}

bool has_chunk_files(Store& store, std::string_view path, const FolderListing& listing) {
  return std::ranges::any_of(listing.keys, is_chunk_name) ||
         std::ranges::any_of(listing.folders, [&](const std::string& name) {
           return is_chunk_name(name) && has_any_key(store, join_path(path, name));
         });
}

[[noreturn]] void refuse_stray_chunks(const Store& store, std::string_view path) {
  throw StoreError(EEXIST, "the folder has files that a new array would take for its chunks",
                   store.name(), path);
}

// Returns false if the folder has changed, by this call or another writer, and must be checked
// again. `cleared` says that an earlier call returned false.
bool try_make_vacant(Store& store, std::string_view path, NodeKind kind, bool overwrite,
                     bool cleared) {
  const FolderContents contents(store, path);
  refuse_foreign_folder(store, path, contents);
  if (contents.is_half_erased() || (overwrite && contents.is_zarr())) {
    if (!contents.is_half_erased()) check_overwritable(store, path, kind);
    clear_node(store, path);
    return false;
  }
  const bool foreign = overwrite && !cleared && has_any_key(store, path);
  const bool chunks = kind == NodeKind::kArray && has_chunk_files(store, path, contents.listing);
  if (!contents.is_zarr() && !foreign && !chunks) return true;
  // A listing is no snapshot: these may be the files of a creator that has just won.
  if (overwrite && FolderContents(store, path).is_zarr()) return false;
  refuse_existing_node(store, path);
  // `rm *` leaves this hidden file behind.
  if (contents.has(kProgressKey)) store.erase(join_path(path, kProgressKey));
  if (!foreign && !chunks) return true;
  if (!foreign) refuse_stray_chunks(store, path);
  throw StoreError(EEXIST, "the folder is not empty and is not Zarr, so it is left alone",
                   store.name(), path);
}

// Options that name no format may end up in a v2 hierarchy, where dimension names are an attribute.
ArrayOptions for_format(ArrayOptions options, int zarr_format) {
  if (zarr_format != 2 || options.dimension_names.empty()) return options;
  options.attributes = as_attributes(&options.attributes);
  options.attributes.set(kXarrayDimensions, dimension_names_to_json(options.dimension_names));
  options.dimension_names.clear();
  return options;
}

void create_node(const Location& location, const Ancestry& ancestry, const NodeDocuments& node,
                 bool overwrite) {
  store_new_node(location, ancestry, node.zarr_format, node, overwrite);
  update_consolidated_above(*location.store, location.path, node.zarr_format);
}

}  // namespace

void refuse_existing_node(Store& store, std::string_view path) {
  const std::optional<NodeDocuments> node = find_node(store, path);
  if (!node) return;
  if (node->document.is_null() && node->error) std::rethrow_exception(node->error);
  throw NodeExistsError(node->kind,
                        node->kind == NodeKind::kArray ? "an array exists there already"
                                                       : "a group exists there already",
                        store.name(), path);
}

void check_vacant(Store& store, std::string_view path, NodeKind kind) {
  const FolderContents contents(store, path);
  if (contents.is_zarr()) refuse_existing_node(store, path);
  if (kind == NodeKind::kArray && has_chunk_files(store, path, contents.listing)) {
    refuse_stray_chunks(store, path);
  }
}

// Erasing a group leaves the files that belong to no member, and they may be named like chunks.
void check_overwritable(Store& store, std::string_view path, NodeKind kind) {
  if (kind != NodeKind::kArray || store.is_link(path)) return;
  const std::optional<NodeDocuments> old = find_node(store, path);
  if (!old || old->kind != NodeKind::kGroup) return;
  FolderListing left = store.list_folder(path);
  std::erase_if(left.folders, [&](const std::string& name) {
    return !is_chunk_name(name) || FolderContents(store, join_path(path, name)).is_zarr();
  });
  if (has_chunk_files(store, path, left)) refuse_stray_chunks(store, path);
}

void prepare_location(const Location& location, const Ancestry& ancestry, int format_of_parents,
                      NodeKind kind, bool overwrite) {
  for (bool again = false; !try_make_vacant(*location.store, location.path, kind, overwrite, again);
       again = true) {
    checkpoint();
  }
  create_parents(ancestry, format_of_parents);
}

void store_new_node(const Location& location, const Ancestry& ancestry, int format_of_parents,
                    const NodeDocuments& node, bool overwrite) {
  Store& store = *location.store;
  const std::string text = document_text(node.document);
  const FolderInvalidation change(store, location.path);
  for (;; checkpoint()) {
    prepare_location(location, ancestry, format_of_parents, node.kind, overwrite);
    if (claim(store, location.path, node, text)) break;
  }
}

Array create_array(const Location& location, const ArrayOptions& options) {
  const Ancestry ancestry = check_ancestry(location, options.zarr_format);
  const int zarr_format = options.zarr_format.value_or(ancestry.zarr_format.value_or(3));
  const auto node = located(*location.store, location.path, [&] {
    const ArrayOptions own = options.zarr_format ? options : for_format(options, zarr_format);
    return std::make_shared<NodeDocuments>(new_node(
        zarr_format, NodeKind::kArray, new_array_document(own, zarr_format), own.attributes));
  });
  auto state = std::make_shared<Array::State>(NodeHandle(location, true), node);
  create_node(location, ancestry, *node, options.overwrite);
  return handle_to<Array>(std::move(state));
}

Group create_group(const Location& location, const GroupOptions& options) {
  const Ancestry ancestry = check_ancestry(location, options.zarr_format);
  const int zarr_format = options.zarr_format.value_or(ancestry.zarr_format.value_or(3));
  NodeDocuments node = new_group(zarr_format, options.attributes);
  create_node(location, ancestry, node, options.overwrite);
  return make_handle<Group>(NodeHandle(location, true), load_group(location, std::move(node), {}),
                            std::nullopt);
}

}  // namespace blazarr
