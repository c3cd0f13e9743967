#include "node/overwrite/replacement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "engine/cache/invalidation.h"
#include "node/consolidation.h"
#include "node/create/create_node.h"
#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "node/overwrite/staged_keys.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/key.h"
#include "store/local/local_store.h"
#include "store/local/sync.h"

namespace blazarr {
namespace {

constexpr std::string_view kOwnerKey = "owner";
constexpr std::string_view kMoving = " moving";
constexpr std::uint64_t kMaxOwnerSize = 64;

// A link is itself replaced, and nothing is written into the hierarchy that it leads to.
std::string staging_folder(const Location& target) {
  const bool is_link = target.store->is_link(target.path);
  return join_path(is_link ? parent_of(target.path) : target.path, kStagingFolder);
}

// The lock is a transaction that is never committed. Only a local store has one.
std::unique_ptr<Transaction> lock_staging_folder(Store& store, std::string_view folder) {
  if (!local_context(store)) return nullptr;
  std::unique_ptr<Transaction> lock = store.begin(join_path(folder, "turn"));
  lock->current();
  return lock;
}

class MoveReplacement final : public Replacement {
 public:
  MoveReplacement(Location target, std::string token, bool is_moving)
      : Replacement(std::move(target), is_moving),
        folder_(staging_folder(target_)),
        token_(std::move(token)),
        staging_(target_.store, key_of(token_)) {}

  Location staging() const override { return staging_; }
  void begin(NodeKind kind) override;
  void commit() override;
  void discard() override;

 private:
  std::string key_of(std::string_view name) const { return join_path(folder_, name); }

  bool is_owner() const {
    const std::optional<std::string> owner = target_.store->get(key_of(kOwnerKey), kMaxOwnerSize);
    return owner && owner->starts_with(token_);
  }

  // Another replacement may have begun to use the folder.
  void remove_folder_if_empty() const {
    if (local_context(*target_.store)) remove_if_empty(join_path(target_.store->name(), folder_));
  }

  void move_into_place() const;

  std::string folder_;
  std::string token_;
  Location staging_;
};

void MoveReplacement::begin(NodeKind kind) {
  Store& store = *target_.store;
  check_ancestry(target_, {});
  check_overwritable(store, target_.path, kind);
  const std::unique_ptr<Transaction> lock = lock_staging_folder(store, folder_);
  const std::vector<std::string> earlier = store.list_folder(folder_).folders;
  store.put(key_of(kOwnerKey), token_);
  for (const std::string& token : earlier) store.erase_folder(key_of(token));
}

void MoveReplacement::commit() {
  Store& store = *target_.store;
  if (!is_moving_) {
    StagedKeys staged(staging_);
    check_member_conflicts(staged, staging_, target_);
    for (std::string& key : staged.chunks) key = join_path(staging_.path, key);
    sync_files(store, staged.chunks);
  }
  std::unique_ptr<Transaction> lock = lock_staging_folder(store, folder_);
  if (!is_owner()) {
    throw StoreError(EBUSY, "another writer has begun to overwrite or erase it", store.name(),
                     target_.path);
  }
  if (!is_moving_) load_node(store, staging_.path, {}, {});
  const Interruptible uninterruptible([] {});
  const FolderInvalidation change(store, target_.path);
  try {
    if (!std::exchange(is_moving_, true)) {
      clear_node(store, target_.path, Staged::kKeep);
      store.put(key_of(kOwnerKey), token_ + std::string(kMoving));
    }
    move_into_place();
  } catch (const StoreError& error) {
    throw StoreError(error.code(),
                     fmt::format("{}. What has not been moved into place yet is kept in '{}'",
                                 error.cause(), staging_.path),
                     error.store(), error.key());
  }
  add_tree_to_consolidated_above(store, target_.path, load_node(store, target_.path, {}, {}));
  store.erase_folder(staging_.path);
  store.erase(key_of(kOwnerKey));
  lock.reset();
  remove_folder_if_empty();
}

void MoveReplacement::move_into_place() const {
  Store& store = *target_.store;
  const StagedKeys staged(staging_);
  const auto in_target = [&](std::string_view key) { return join_path(target_.path, key); };
  const auto move = [&](const std::string& key) {
    store.move(join_path(staging_.path, key), in_target(key));
  };
  const auto for_each = [&](const std::vector<std::string>& names, const auto& work) {
    IoScheduler(store).for_each(std::ssize(names), [&](std::int64_t i) { work(names[i]); },
                                {.max_grain = 256});
  };
  std::vector<std::string> arrays;
  std::vector<std::string> consolidated_keys;
  for (const auto& [path, keys] : staged.documents) {
    const std::optional<NodeDocuments> node = find_node(store, join_path(staging_.path, path));
    if (node && node->kind == NodeKind::kArray) {
      arrays.push_back(path);
      continue;
    }
    for (const std::string& key : keys) {
      if (key.ends_with(kV2ConsolidatedKey)) {
        consolidated_keys.push_back(key);
      } else if (node && node->document.find(kConsolidatedField) != nullptr) {
        Json bare = node->document;
        bare.erase(kConsolidatedField);
        store.put(in_target(key), document_text(bare));
        consolidated_keys.push_back(key);
      } else {
        move(key);
      }
    }
  }
  const auto marker = [&](const std::string& path) {
    return in_target(join_path(path, kErasingKey));
  };
  for_each(arrays, [&](const std::string& path) { store.put(marker(path), ""); });
  for_each(staged.chunks, move);
  for_each(arrays, [&](const std::string& path) {
    const std::vector<std::string>& keys = staged.documents.at(path);
    std::ranges::for_each(keys.begin(), keys.end() - 1, move);
    // The marker goes before the main document comes. The next creator would erase a whole array
    // that had a marker, whereas it refuses chunks that have neither marker nor document.
    store.erase(marker(path));
    move(keys.back());
  });
  for_each(consolidated_keys, move);
}

void MoveReplacement::discard() {
  if (is_moving_) return;
  Store& store = *target_.store;
  store.erase_folder(staging_.path);
  {
    const std::unique_ptr<Transaction> lock = lock_staging_folder(store, folder_);
    if (is_owner()) store.erase(key_of(kOwnerKey));
  }
  remove_folder_if_empty();
}

}  // namespace

std::unique_ptr<Replacement> Replacement::if_needed(const Location& target) {
  return find_node(*target.store, target.path) ? create(target) : nullptr;
}

std::unique_ptr<Replacement> Replacement::create(const Location& target) {
  if (target.store->holds() != Store::Holds::kAnything) return make_upload_replacement(target);
  return std::make_unique<MoveReplacement>(target, random_token(), false);
}

std::unique_ptr<Replacement> Replacement::resume(const Location& target) {
  if (target.store->holds() != Store::Holds::kAnything) return nullptr;
  const std::optional<StoredDocument> owner =
      find_document(*target.store, join_path(staging_folder(target), kOwnerKey));
  if (!owner) return nullptr;
  std::string token = owner->text.substr(0, owner->text.find(' '));
  if (!is_valid_key(token)) return nullptr;
  return std::make_unique<MoveReplacement>(target, std::move(token),
                                           owner->text.ends_with(kMoving));
}

}  // namespace blazarr
