// 1. Put a new token into `<target>/.blazarr-new/owner`, and erase what earlier owners left there.
// 2. The caller builds the node in `<target>/.blazarr-new/<token>`.
// 3. Sync it, check that the token is still ours, erase the old node, and note that by the token.
// 4. Move the keys into place. An array is marked as being erased until its documents, which come
//    last, are there, so no reader takes some of its chunks for all.
//
// A kill in the last two steps leaves the new node's keys in the two places, and `resume` finishes.
#include "node/overwrite/replacement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "engine/cache/invalidation.h"
#include "node/consolidation.h"
#include "node/create/create_node.h"
#include "node/erase.h"
#include "node/metadata_io.h"
#include "node/overwrite/staged_keys.h"
#include "node/overwrite/upload.h"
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

// What is behind a link is another hierarchy's, and the link itself is what gets replaced.
std::string staging_folder(const Location& target) {
  const bool is_link = target.store->is_link(target.path);
  return join_path(is_link ? parent_of(target.path) : target.path, kStagingFolder);
}

// In a folder, it keeps other replacements waiting for as long as it lives. It is never committed.
std::unique_ptr<Transaction> take_turn(Store& store, std::string_view folder) {
  if (!local_context(store)) return nullptr;
  std::unique_ptr<Transaction> turn = store.begin(join_path(folder, "turn"));
  turn->current();
  return turn;
}

class Exchange final : public Replacement {
 public:
  Exchange(Location target, std::string token, bool is_moving)
      : target_(std::move(target)),
        folder_(staging_folder(target_)),
        token_(std::move(token)),
        staging_(target_.store, key_of(token_)),
        is_moving_(is_moving) {}

  Location staging() const override { return staging_; }
  bool is_moving() const override { return is_moving_; }
  void begin(NodeKind kind) override;
  void commit() override;
  void discard() override;

 private:
  std::string key_of(std::string_view name) const { return join_path(folder_, name); }
  bool is_owner() const;
  void sync_chunks(const StagedKeys& staged) const;
  void move_into_place() const;
  void erase_folder() const;

  Location target_;
  std::string folder_;
  std::string token_;
  Location staging_;
  bool is_moving_;
};

void Exchange::begin(NodeKind kind) {
  Store& store = *target_.store;
  check_ancestry(target_, {});
  check_overwritable(store, target_.path, kind);
  const std::unique_ptr<Transaction> turn = take_turn(store, folder_);
  const std::vector<std::string> earlier = store.list_folder(folder_).folders;
  store.put(key_of(kOwnerKey), token_);
  for (const std::string& token : earlier) store.erase_folder(key_of(token));
}

bool Exchange::is_owner() const {
  const std::optional<std::string> owner = target_.store->get(key_of(kOwnerKey), kMaxOwnerSize);
  return owner && owner->starts_with(token_);
}

// Or a power cut could leave neither node.
void Exchange::sync_chunks(const StagedKeys& staged) const {
  std::vector<std::string> keys = staged.chunks;
  for (std::string& key : keys) key = join_path(staging_.path, key);
  sync_files(*staging_.store, keys);
}

void Exchange::commit() {
  Store& store = *target_.store;
  if (!is_moving_) {
    const StagedKeys staged(staging_);
    check_room_for_members(staged, staging_, target_);
    sync_chunks(staged);
  }
  std::unique_ptr<Transaction> turn = take_turn(store, folder_);
  if (!is_owner()) {
    throw StoreError(EBUSY, "another writer has begun to overwrite or erase it", store.name(),
                     target_.path);
  }
  if (!is_moving_) load_node(store, staging_.path, {}, {});
  const Interruptible never([] {});
  const FolderChange change(store, target_.path);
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
  announce_node(target_);
  store.erase_folder(staging_.path);
  store.erase(key_of(kOwnerKey));
  turn.reset();
  erase_folder();
}

void Exchange::move_into_place() const {
  Store& store = *target_.store;
  const StagedKeys staged(staging_);
  const auto in_target = [&](std::string_view key) { return join_path(target_.path, key); };
  const auto move = [&](const std::string& key) {
    store.move(join_path(staging_.path, key), in_target(key));
  };
  const int io_concurrency = IoScheduler(store).requests_at_once();
  std::vector<std::string> arrays;
  // A summary must not vouch for what is still on its way.
  std::vector<std::string> summaries;
  for (const auto& [path, keys] : staged.documents) {
    const std::optional<NodeDocuments> node = find_node(store, join_path(staging_.path, path));
    if (node && node->kind == NodeKind::kArray) {
      arrays.push_back(path);
      continue;
    }
    for (const std::string& key : keys) {
      if (key.ends_with(kV2SummaryKey)) {
        summaries.push_back(key);
      } else if (node && node->document.find(kSummaryField) != nullptr) {
        Json bare = node->document;
        bare.erase(kSummaryField);
        store.put(in_target(key), document_text(bare));
        summaries.push_back(key);
      } else {
        move(key);
      }
    }
  }
  const auto marker = [&](const std::string& path) {
    return in_target(join_path(path, kErasingKey));
  };
  for_each_key(arrays, io_concurrency,
               [&](const std::string& path) { store.put(marker(path), ""); });
  for_each_key(staged.chunks, io_concurrency, move);
  for_each_key(arrays, io_concurrency, [&](const std::string& path) {
    const std::vector<std::string>& keys = staged.documents.at(path);
    std::ranges::for_each(keys.begin(), keys.end() - 1, move);
    // A whole array with a marker would be erased by the next creator. Chunks with neither are only
    // refused, until `resume` has brought the document.
    store.erase(marker(path));
    move(keys.back());
  });
  for_each_key(summaries, io_concurrency, move);
}

void Exchange::discard() {
  if (is_moving_) return;
  Store& store = *target_.store;
  store.erase_folder(staging_.path);
  {
    const std::unique_ptr<Transaction> turn = take_turn(store, folder_);
    if (is_owner()) store.erase(key_of(kOwnerKey));
  }
  erase_folder();
}

// Only if it is empty: another replacement may have begun.
void Exchange::erase_folder() const {
  if (local_context(*target_.store)) remove_if_empty(join_path(target_.store->name(), folder_));
}

}  // namespace

std::unique_ptr<Replacement> Replacement::if_needed(const Location& target) {
  return find_node(*target.store, target.path) ? of(target) : nullptr;
}

std::unique_ptr<Replacement> Replacement::of(const Location& target) {
  if (target.store->holds() != Store::Holds::kAnything) return upload_to(target);
  return std::make_unique<Exchange>(target, random_token(), false);
}

std::unique_ptr<Replacement> Replacement::resume(const Location& target) {
  if (target.store->holds() != Store::Holds::kAnything) return nullptr;
  const std::optional<StoredDocument> owner =
      find_document(*target.store, join_path(staging_folder(target), kOwnerKey));
  if (!owner) return nullptr;
  std::string token = owner->text.substr(0, owner->text.find(' '));
  if (!is_valid_key(token)) return nullptr;
  return std::make_unique<Exchange>(target, std::move(token), owner->text.ends_with(kMoving));
}

}  // namespace blazarr
