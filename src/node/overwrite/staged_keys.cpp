#include "node/overwrite/staged_keys.h"

#include <algorithm>
#include <cerrno>

#include "node/consolidation.h"
#include "node/create/create_node.h"
#include "node/erase.h"
#include "node/metadata_io.h"
#include "runtime/parallel.h"
#include "store/key.h"

namespace blazarr {
namespace {

bool makes_node(std::string_view key) {
  return key.ends_with(kV3Key) || key.ends_with(kV2ArrayKey) || key.ends_with(kV2GroupKey);
}

// What a place holds now, and what becomes of it when the node above is erased.
struct OldPlace {
  enum class Fate : std::uint8_t { kGoes, kLosesMembers, kLosesChunks, kStays };

  Fate fate = Fate::kGoes;
  std::vector<std::string> files = {};
};

OldPlace erased_node(Store& store, std::string_view path) {
  if (store.is_link(path)) return {};
  const std::optional<NodeDocuments> node = find_node(store, path);
  const bool is_group = node && node->kind == NodeKind::kGroup;
  return {.fate = is_group ? OldPlace::Fate::kLosesMembers : OldPlace::Fate::kLosesChunks,
          .files = store.list_folder(path).keys};
}

OldPlace check_room(Store& store, const OldPlace& above, std::string_view path, NodeKind kind) {
  using enum OldPlace::Fate;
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
  for (auto& [path, keys] : documents) std::ranges::sort(keys, {}, makes_node);
}

void check_room_for_members(const StagedKeys& staged, const Location& staging,
                            const Location& target) {
  if (staged.documents.size() < 2 || !find_node(*target.store, target.path)) return;
  std::map<std::string_view, OldPlace> places = {{"", erased_node(*target.store, target.path)}};
  for (const auto& [path, keys] : staged.documents) {
    checkpoint();
    if (path.empty()) continue;
    const NodeKind kind = load_node(*staging.store, join_path(staging.path, path), {}, {}).kind;
    places[path] =
        check_room(*target.store, places[parent_of(path)], join_path(target.path, path), kind);
  }
}

void for_each_key(std::span<const std::string> keys, int io_concurrency,
                  FunctionRef<void(const std::string&)> work) {
  parallel_for(std::ssize(keys),
               {.max_grain = io_concurrency > 0 ? 1 : 256, .io_concurrency = io_concurrency},
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t i = begin; i < end; ++i) work(keys[i]);
               });
}

void announce_node(const Location& node) {
  const NodeDocuments documents = load_node(*node.store, node.path, {}, {});
  if (documents.kind == NodeKind::kGroup) {
    add_tree_to_summaries(*node.store, node.path, documents.zarr_format);
  } else {
    update_summaries(*node.store, node.path, documents.zarr_format);
  }
}

}  // namespace blazarr
