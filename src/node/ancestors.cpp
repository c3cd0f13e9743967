#include "node/ancestors.h"

#include <algorithm>
#include <cerrno>
#include <set>

#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "node/node_handle.h"
#include "node/other_formats.h"
#include "os/paths.h"
#include "store/key.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

using Visit = FunctionRef<void(Store&, std::string_view, std::string_view)>;

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The user did not name this folder, so a document there that is forbidden or invalid is no error.
std::optional<int> format_of_group_at_root(Store& store, std::optional<int> zarr_format) {
  const std::optional<NodeDocuments> node = find_node(store, "", zarr_format);
  if (!node) return std::nullopt;
  try {
    if (node->error) std::rethrow_exception(node->error);
  } catch (const StoreError& error) {
    if (error.code() == EACCES || error.code() == EPERM || error.code() == EISDIR) return {};
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
  return node->kind == NodeKind::kGroup ? std::optional(node->zarr_format) : std::nullopt;
}

bool is_absent_folder(const Store& store) {
  return local_context(store) && path_type(store.name()) == PathType::not_found;
}

// Whether the location is in a folder that a zip file already has at its top.
bool is_in_top_folder(const Location& location) {
  const std::string file = location.store->name();
  if (!file.starts_with('/') || path_type(file) != PathType::regular) return false;
  const std::string top = location.path.substr(0, location.path.find('/'));
  return std::ranges::count(location.store->list_folder("").folders, top) > 0;
}

// Returns false if the node is in a staging folder, where the hierarchy ends.
bool visit_groups_above(Store& store, std::string_view path, int zarr_format, Visit visit) {
  for (std::string_view group = path; !group.empty();) {
    group = parent_of(group);
    if (name_of(group) == kStagingFolder) return false;
    visit(store, group, path);
  }
  std::string from_above(path);
  for (auto parent = store.parent(); parent; parent = parent->store->parent()) {
    if (!is_valid_key(parent->name) || !format_of_group_at_root(*parent->store, zarr_format)) break;
    from_above = join_path(parent->name, from_above);
    visit(*parent->store, "", from_above);
  }
  return true;
}

// Continues the search above a store whose root is not a group, or is the new node itself.
void add_ancestry_outside_store(const Store& store, Ancestry& ancestry) {
  std::vector<Location> absent;
  for (auto parent = store.parent(); parent; parent = parent->store->parent()) {
    if (const std::optional<int> format = format_of_group_at_root(*parent->store, {})) {
      if (!ancestry.zarr_format) ancestry.zarr_format = format;
      ancestry.missing.insert(ancestry.missing.begin(), absent.rbegin(), absent.rend());
      return;
    }
    if (!is_absent_folder(*parent->store)) return;
    absent.emplace_back(parent->store);
  }
}

}  // namespace

void for_each_group_above(Store& store, std::string_view path, int zarr_format, FollowLink follow,
                          Visit visit) {
  if (follow == FollowLink::kNo || !local_context(store)) {
    visit_groups_above(store, path, zarr_format, visit);
    return;
  }
  const std::string real = absolute_path(store.identity(path));
  const bool has_links = real != absolute_path(join_path(store.name(), path));
  std::set<std::pair<std::string, std::string>> visited;
  const auto visit_once = [&](Store& in, std::string_view group, std::string_view node) {
    const std::string_view name = node.substr(group.empty() ? 0 : group.size() + 1);
    if (!has_links || visited.emplace(in.identity(group), name).second) visit(in, group, node);
  };
  if (visit_groups_above(store, path, zarr_format, visit_once) && has_links) {
    visit_groups_above(*local_store(real), "", zarr_format, visit_once);
  }
}

void refuse_root_in_array(const Store& store) {
  if (!local_context(store)) return;
  std::optional<Store::Parent> parent = store.parent();
  while (parent && is_absent_folder(*parent->store)) parent = parent->store->parent();
  if (!parent) return;
  const std::optional<NodeDocuments> node = find_node(*parent->store, "");
  if (node && !node->error) require_node(&*node, *parent->store, "", NodeKind::kGroup);
}

Ancestry check_ancestry(const Location& location, std::optional<int> zarr_format) {
  Store& store = *location.store;
  check_format_option(zarr_format);
  NodeHandle(location, true).require_writable();
  if (const std::optional<std::string> file = describe_file(store, location.path)) {
    throw StoreError(ENOTDIR, *file, store.name(), location.path);
  }
  if (zarr_format == 2 && store.holds() == Store::Holds::kZarr3) {
    throw UnsupportedError("this store holds only format 3", store.name(), location.path);
  }
  Ancestry ancestry;
  if (store.holds() == Store::Holds::kZarr3) ancestry.zarr_format = 3;
  bool root_is_group = false;
  for (std::string_view path = location.path; !path.empty();) {
    if (is_reserved_name(name_of(path)) || name_of(path) == kStagingFolder) {
      throw ArgumentError("this name is kept for metadata", store.name(), path);
    }
    path = parent_of(path);
    if (name_of(path) == kStagingFolder) return ancestry;
    const std::optional<NodeDocuments> node = find_node(store, path);
    // A group at a zip file's root would hide the hierarchy in its top folder.
    if (!node && path.empty() && is_in_top_folder(location)) break;
    root_is_group = node.has_value();
    if (node) {
      require_node(&*node, store, path, NodeKind::kGroup);
      if (!ancestry.zarr_format) ancestry.zarr_format = node->zarr_format;
    } else {
      ancestry.missing.emplace(ancestry.missing.begin(), location.store, path);
    }
  }
  if (!root_is_group) add_ancestry_outside_store(store, ancestry);
  return ancestry;
}

}  // namespace blazarr
