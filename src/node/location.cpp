#include "node/location.h"

#include "blazarr/archive.h"
#include "node/metadata_io.h"
#include "store/address.h"
#include "store/key.h"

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

Location location_of(const fs::path& file, std::string_view at) {
  Address address = with_implied_step(Address::parse(file.native()));
  if (address.zarr_format == 2)
    throw UnsupportedError("`zarr2:` is taken only in Python: give the format as an option");
  const bool is_zip = address.steps.empty()
                          ? address.kind == Address::Kind::kZip
                          : address.steps.back().kind == Address::Step::Kind::kZip;
  Location location(
      address.steps.empty() ? open_place(address, /*read_only=*/is_zip) : open_archive(address),
      join_path(path_in(address), at));
  if (address.steps.empty() && !address.is_local()) location.url = address.place;
  return is_zip ? inside_top_folder(std::move(location)) : location;
}

bool is_empty(Store& store, std::string_view folder) {
  const FolderListing listing = store.list_folder(folder);
  return listing.keys.empty() && listing.folders.empty();
}

}  // namespace

Location::Location(std::shared_ptr<Store> in, std::string_view at) : store(std::move(in)) {
  if (!store) throw ArgumentError("the store is null");
  if (!at.empty()) path = normalize_path(at, *store);
}

Location::Location(const fs::path& file, std::string_view at) : Location(location_of(file, at)) {}

Location inside_top_folder(Location location) {
  Store& store = *location.store;
  if (store.open("zarr.json") || store.open(".zgroup")) return location;  // saves a long listing
  FolderListing top = store.list_folder("");
  std::erase(top.folders, "__MACOSX");
  if (!top.keys.empty() || top.folders.size() != 1) return location;
  if (!location.path.empty() && !is_empty(store, location.path)) return location;
  const std::string& folder = top.folders[0];
  std::string inside = join_path(folder, location.path);
  const bool names_folder = location.path.substr(0, location.path.find('/')) == folder;
  if (!is_empty(store, inside) || (!names_folder && find_node(store, folder)))
    location.path = std::move(inside);
  return location;
}

}  // namespace blazarr
