#include "node/overwrite/staged_keys.h"

#include <algorithm>
#include <cerrno>

#include "node/create/create_node.h"
#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "runtime/parallel.h"
#include "store/key.h"

namespace blazarr {
namespace {

bool is_main_document(std::string_view key) {
  return key.ends_with(kV3Key) || key.ends_with(kV2ArrayKey) || key.ends_with(kV2GroupKey);
}

// The files that a folder holds now, and what becomes of the folder when the target is erased.
struct OldFolder {
  enum class Fate : std::uint8_t { kGoes, kLosesMembers, kLosesChunks, kStays };

  Fate fate = Fate::kGoes;
  std::vector<std::string> files = {};
};

OldFolder erased_node(Store& store, std::string_view path) {
  if (store.is_link(path)) return {};
  const std::optional<NodeDocuments> node = find_node(store, path);
  const bool is_group = node && node->kind == NodeKind::kGroup;
  return {.fate = is_group ? OldFolder::Fate::kLosesMembers : OldFolder::Fate::kLosesChunks,
          .files = store.list_folder(path).keys};
}

OldFolder check_member_conflict(Store& store, const OldFolder& above, std::string_view path,
                                NodeKind kind) {
  using enum OldFolder::Fate;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (above.fate == kGoes || (above.fate == kLosesChunks && is_chunk_name(name))) return {};
  if (std::ranges::find(above.files, name) != above.files.end()) {
    throw StoreError(EEXIST, "a file has the name of the new member", store.name(), path);
  }
  FolderContents contents(store, path);
  if (above.fate == kLosesMembers && contents.is_zarr()) {
    check_overwritable(store, path, kind);
    return erased_node(store, path);
  }
  check_vacant(store, path, kind);
  return {.fate = kStays, .files = std::move(contents.listing.keys)};
}

}  // namespace

StagedKeys::StagedKeys(const Location& staging) {
  staging.store->list(staging.path, [&](std::string_view key) {
    if (is_reserved_name(key.substr(key.rfind('/') + 1))) {
      documents[std::string(parent_of(key))].emplace_back(key);
    } else {
      chunks.emplace_back(key);
    }
  });
  for (auto& [path, keys] : documents) std::ranges::sort(keys, {}, is_main_document);
}

void check_member_conflicts(const StagedKeys& staged, const Location& staging,
                            const Location& target) {
  if (staged.documents.size() < 2 || !find_node(*target.store, target.path)) return;
  std::map<std::string_view, OldFolder> folders = {{"", erased_node(*target.store, target.path)}};
  for (const auto& [path, keys] : staged.documents) {
    checkpoint();
    if (path.empty()) continue;
    const NodeKind kind = load_node(*staging.store, join_path(staging.path, path), {}, {}).kind;
    folders[path] = check_member_conflict(*target.store, folders[parent_of(path)],
                                          join_path(target.path, path), kind);
  }
}

}  // namespace blazarr
