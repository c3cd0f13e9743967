#include "api/location.h"

#include "api/documents.h"
#include "blazarr/remote.h"
#include "store/address.h"
#include "store/key.h"
#include "store/local_store.h"

namespace blazarr {
namespace {

namespace fs = std::filesystem;

std::string normalize_path(std::string_view path, const Store& store) {
  std::string normal;
  for (const char c : path) {
    if (c != '/' || (!normal.empty() && normal.back() != '/')) normal += c;
  }
  if (normal.ends_with('/')) normal.pop_back();
  check_folder(normal, store.name());
  return normal;
}

Location place_in(const fs::path& file, std::string_view at) {
  const bool is_zip = is_zip_path(file);
  Location place(open_store(file.native(), /*read_only=*/is_zip), at);
  return is_zip ? inside_top_folder(std::move(place)) : place;
}

bool is_empty(Store& store, std::string_view folder) {
  const FolderListing listing = store.list_folder(folder);
  return listing.keys.empty() && listing.folders.empty();
}

bool is_node(const fs::path& folder) {
  const std::optional<NodeDocuments> node = find_node(*local_store(folder, true), "");
  return node && !node->error;
}

// A link that is a member stays one.
fs::path resolve_parents(const fs::path& folder, std::error_code& error) {
  if (folder.filename() == "..") return fs::weakly_canonical(folder, error);
  return fs::weakly_canonical(folder.parent_path(), error) / folder.filename();
}

}  // namespace

Location::Location(std::shared_ptr<Store> in, std::string_view at) : store(std::move(in)) {
  if (!store) throw ArgumentError("the store is null");
  if (!at.empty()) path = normalize_path(at, *store);
}

Location::Location(const fs::path& file, std::string_view at) : Location(place_in(file, at)) {}

Location inside_top_folder(Location place) {
  Store& store = *place.store;
  FolderListing top = store.list_folder("");
  std::erase(top.folders, "__MACOSX");
  if (!top.keys.empty() || top.folders.size() != 1) return place;
  if (!place.path.empty() && !is_empty(store, place.path)) return place;
  std::string inside = join_path(top.folders[0], place.path);
  if (!is_empty(store, inside)) place.path = std::move(inside);
  return place;
}

Location within_hierarchy(const Location& place) {
  if (!local_context(*place.store) || place.store->read_only()) return place;
  std::error_code error;
  const fs::path root = resolve_parents(place.store->name(), error);
  if (error) return place;
  std::optional<fs::path> top;
  for (fs::path folder = root; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (!fs::exists(folder, error)) continue;
    if (!is_node(folder)) break;
    top = folder;
  }
  if (!top) return place;
  const std::string way = root.lexically_relative(*top).native();
  // In a key, a backslash would stand for a slash.
  if (way.find('\\') != std::string::npos) return place;
  return {local_store(*top), join_path(way, place.path)};
}

}  // namespace blazarr
