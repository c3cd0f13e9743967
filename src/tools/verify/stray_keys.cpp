#include <algorithm>

#include "node/ancestors.h"
#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "node/progress_record.h"
#include "store/local/local_store.h"
#include "store/local/work_files.h"
#include "tools/verify/checks.h"

namespace blazarr {
namespace {

bool is_own_document(std::string_view name, int zarr_format, NodeKind kind) {
  if (name == document_key(zarr_format, kind)) return true;
  if (zarr_format == 2 && name == kV2AttributesKey) return true;
  return kind == NodeKind::kArray ? name == kProgressKey
                                  : zarr_format == 2 && name == kV2ConsolidatedKey;
}

std::string reason_for(std::string_view name) {
  if (name.starts_with(kStagingFolder)) return "of an overwrite that has not finished";
  if (name.ends_with(kLockSuffix)) return "left by a writer that was killed, or is still at work";
  for (const std::string_view document :
       {kV3Key, kV2ArrayKey, kV2GroupKey, kV2AttributesKey, kV2ConsolidatedKey}) {
    if (name == document) return "metadata that another document in its folder overrides";
  }
  return "not part of any array or group";
}

// The key that the array looks for, if `key` is a chunk's in another encoding.
std::optional<std::string> proper_key(const StoredArray& array, std::string_view key) {
  const std::optional<Dims> position = parse_any_key(key, array.layout().shape.size());
  if (!position) return {};
  std::string proper;
  array.metadata().keys.append(*position, proper);
  return proper;
}

bool looks_like_chunk(std::string_view key) {
  const std::size_t slash = std::min(key.find('/'), key.size());
  return is_chunk_name(key.substr(0, slash)) &&
         key.find_first_not_of("0123456789/", slash) == std::string_view::npos;
}

void find_strays_in_folder(Store& store, const std::string& folder, Findings& findings) {
  const bool is_given_up = FolderContents(store, folder).is_half_erased();
  const bool is_staged = folder.ends_with(kStagingFolder);
  walk_folder(store, folder, [&](std::string_view key, bool is_folder) {
    if (is_folder) return;
    if (is_staged) return findings.add_stray(join_path(folder, key), reason_for(kStagingFolder));
    const bool is_lost = !is_given_up && looks_like_chunk(key);
    findings.add_stray(
        join_path(folder, key),
        is_lost ? "a chunk whose array has no metadata" : "below a folder that has no metadata",
        is_lost);
  });
}

}  // namespace

void find_strays(const StoredArray& array, const StoredChunks& stored_chunks, Findings& findings) {
  for (const std::string& name : stored_chunks.other_keys()) {
    if (is_own_document(name, array.metadata().zarr_format, NodeKind::kArray)) continue;
    std::string key = join_path(array.path(), name);
    const std::optional<std::string> proper = proper_key(array, name);
    if (!proper) {
      findings.add_stray(std::move(key), reason_for(name));
    } else if (*proper == name) {
      findings.add_stray(std::move(key), "a chunk outside the array's shape");
    } else {
      findings.add_stray(std::move(key), "wrong separator or prefix: readers look for " + *proper,
                         true);
    }
  }
}

void find_strays(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                 Findings& findings) {
  const FolderListing listing = list_with_work_files(store, group.path);
  for (const std::string& name : listing.keys) {
    if (is_own_document(name, group.documents->zarr_format, NodeKind::kGroup)) continue;
    findings.add_stray(join_path(group.path, name), reason_for(name));
  }
  for (const std::string& name : listing.folders) {
    const std::string folder = join_path(group.path, name);
    if (std::ranges::binary_search(hierarchy.nodes, folder, {}, &ScannedNode::path)) continue;
    find_strays_in_folder(store, folder, findings);
  }
}

}  // namespace blazarr
