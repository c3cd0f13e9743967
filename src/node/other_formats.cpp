#include "node/other_formats.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "os/paths.h"
#include "store/io_scheduler.h"
#include "store/key.h"
#include "store/local/file_kind.h"
#include "store/local/local_store.h"
#include "store/reference/reference_table.h"

namespace blazarr {
namespace {

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::kZip:
      return "a zip file that holds no Zarr";
    case FileKind::kHdf5:
      return "an HDF5 or NetCDF-4 file, not Zarr";
    case FileKind::kNetcdf:
      return "a NetCDF file, not Zarr";
    case FileKind::kNpy:
      return "a NumPy file, not Zarr: `copy` converts it";
    case FileKind::kTiff:
      return "a TIFF file, not Zarr";
    case FileKind::kKerchunk:
      return "kerchunk's JSON of references, and not a folder";
    default:
      return "a file, and not a folder or a zip file";
  }
}

std::optional<std::string> describe_local(Store& store, std::string_view path) {
  if (std::optional<std::string> file = describe_file(store, path)) return file;
  const std::optional<std::string> index =
      read_file(join_path(join_path(store.name(), path), ".zmetadata"), 16 * kMiB);
  if (index && index->find("\"record_size\"") != std::string::npos)
    return std::string(kParquetReferences);
  // Listing a large folder would take long, so only one that may be Icechunk's is listed.
  const std::string snapshots = join_path(join_path(store.name(), path), "snapshots");
  if (path_type(snapshots) != PathType::directory) return std::nullopt;
  return describe_folder(store.list_folder(path));
}

std::optional<std::string> describe_remote(const Store& store, std::string_view path) {
  if (!IoScheduler(store).fetches_ahead()) return std::nullopt;
  const std::string name = join_path(store.name(), path);
  const std::string_view suffix = std::string_view(name).substr(name.rfind('.') + 1);
  if (suffix == "parq" || suffix == "parquet") return std::string(kParquetReferences);
  const bool is_hdf5 = suffix == "nc" || suffix == "nc4" || suffix == "h5" || suffix == "hdf5";
  if (!is_hdf5) return std::nullopt;
  return fmt::format("by its name, this is {}", describe(FileKind::kHdf5));
}

}  // namespace

std::optional<std::string> describe_file(const Store& store, std::string_view path) {
  if (!local_context(store)) return std::nullopt;
  const std::string whole = join_path(store.name(), path);
  for (std::string_view part = whole; !part.empty(); part = parent_of(part)) {
    if (!path_exists(part)) continue;
    const FileKind kind = kind_of_file(std::string(part));
    if (kind == FileKind::kNone) break;
    const bool is_document = is_reserved_name(part.substr(part.rfind('/') + 1));
    return fmt::format("'{}' is {}", part,
                       is_document ? "a metadata document: name its folder" : describe(kind));
  }
  return std::nullopt;
}

std::optional<std::string> describe_folder(const FolderListing& listing) {
  const auto has = [](const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
  };
  if (has(listing.folders, "snapshots") &&
      (has(listing.folders, "refs") || has(listing.keys, "repo")) &&
      std::ranges::none_of(listing.keys, is_reserved_name)) {
    return "this is an Icechunk repository, and not a folder of Zarr. To write to it, pass the "
           "store of a session of the icechunk package";
  }
  return std::nullopt;
}

void refuse_other_format(Store& store, std::string_view path) {
  const std::optional<std::string> other =
      local_context(store) ? describe_local(store, path) : describe_remote(store, path);
  if (other) throw NodeNotFoundError(*other, store.name(), path);
}

}  // namespace blazarr
