#include "node/overwrite/upload.h"

#include <fmt/format.h>

#include "base/text.h"
#include "engine/cache/invalidation.h"
#include "node/create/create_node.h"
#include "node/erase.h"
#include "node/metadata_io.h"
#include "node/overwrite/staged_keys.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/key.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

class Upload final : public Replacement {
 public:
  explicit Upload(Location target)
      : target_(std::move(target)),
        folder_(local_store(join_path(temporary_folder(), "blazarr-" + random_token()))) {}

  ~Upload() override { Upload::discard(); }

  // Below the folder, whose parent must not be taken for a group.
  Location staging() const override { return {folder_, join_path(kStagingFolder, "node")}; }
  bool is_moving() const override { return is_moving_; }

  void begin(NodeKind kind) override {
    check_ancestry(target_, {});
    check_overwritable(*target_.store, target_.path, kind);
    make_private_folder(folder_->name());
  }

  void commit() override {
    const NodeDocuments root = load_node(*folder_, staging().path, {}, {});
    const Ancestry ancestry = check_ancestry(target_, root.zarr_format);
    const StagedKeys staged(staging());
    check_room_for_members(staged, staging(), target_);
    const Interruptible never([] {});
    const FolderChange change(*target_.store, target_.path);
    is_moving_ = true;
    try {
      prepare_place(target_, ancestry, root.zarr_format, root.kind, true);
      send_keys(staged);
    } catch (const Error& error) {
      throw StoreError(EIO,
                       fmt::format("{}. The new data is kept in '{}'", error.cause(),
                                   join_path(folder_->name(), staging().path)),
                       error.store(), error.key());
    }
    is_moving_ = false;
    announce_node(target_);
  }

  void discard() override {
    if (!is_moving_) remove_tree(folder_->name());
  }

 private:
  void send(const std::string& key) const {
    const std::string from = join_path(staging().path, key);
    const std::optional<std::string> value = folder_->get(from, UINT64_MAX);
    if (!value) throw StoreError(ENOENT, "it was erased too early", folder_->name(), from);
    target_.store->put(join_path(target_.path, key), *value);
  }

  // Documents come last if they can, so that a kill leaves no array with half of its chunks.
  void send_keys(const StagedKeys& staged) const {
    const auto send_documents = [&] {
      for (const auto& [path, keys] : staged.documents) {
        for (const std::string& key : keys) send(key);
      }
    };
    const bool documents_first = target_.store->holds() == Store::Holds::kZarr3;
    if (documents_first) send_documents();
    try {
      for_each_key(staged.chunks,
                   std::min(IoScheduler(*target_.store).requests_at_once(), kMostInMemory),
                   [&](const std::string& key) { send(key); });
    } catch (const Error&) {
      if (documents_first) erase_node(*target_.store, target_.path);
      throw;
    }
    if (!documents_first) send_documents();
  }

  static constexpr int kMostInMemory = 16;

  Location target_;
  std::shared_ptr<Store> folder_;
  bool is_moving_ = false;
};

}  // namespace

std::unique_ptr<Replacement> upload_to(const Location& target) {
  return std::make_unique<Upload>(target);
}

}  // namespace blazarr
