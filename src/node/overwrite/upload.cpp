// The `Replacement` for a store that holds only whole Zarr nodes.
#include <fmt/format.h>

#include "engine/cache/invalidation.h"
#include "node/consolidation.h"
#include "node/create/create_node.h"
#include "node/erase_node.h"
#include "node/metadata_io.h"
#include "node/overwrite/replacement.h"
#include "node/overwrite/staged_keys.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/key.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

class UploadReplacement final : public Replacement {
 public:
  explicit UploadReplacement(Location target)
      : Replacement(std::move(target), false),
        folder_(local_store(join_path(temporary_folder(), "blazarr-" + random_token()))) {}

  ~UploadReplacement() override { UploadReplacement::discard(); }

  // The staging folder ends the search for groups above, which could find one in `TMPDIR`.
  Location staging() const override { return {folder_, join_path(kStagingFolder, "node")}; }

  void begin(NodeKind kind) override {
    check_ancestry(target_, {});
    check_overwritable(*target_.store, target_.path, kind);
    make_private_folder(folder_->name());
  }

  void commit() override {
    const NodeDocuments root = load_node(*folder_, staging().path, {}, {});
    const Ancestry ancestry = check_ancestry(target_, root.zarr_format);
    const StagedKeys staged(staging());
    check_member_conflicts(staged, staging(), target_);
    const Interruptible uninterruptible([] {});
    const FolderInvalidation change(*target_.store, target_.path);
    is_moving_ = true;
    try {
      prepare_location(target_, ancestry, root.zarr_format, root.kind, true);
      send_keys(staged);
    } catch (const Error& error) {
      throw StoreError(EIO,
                       fmt::format("{}. The new data is kept in '{}'", error.cause(),
                                   join_path(folder_->name(), staging().path)),
                       error.store(), error.key());
    }
    is_moving_ = false;
    add_tree_to_consolidated_above(*target_.store, target_.path,
                                   load_node(*target_.store, target_.path, {}, {}));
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
    ParallelOptions loop = IoScheduler(*target_.store).loop({.max_grain = 256});
    loop.io_concurrency = std::min(loop.io_concurrency, kMaxChunksInMemory);
    try {
      parallel_for(std::ssize(staged.chunks), loop, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) send(staged.chunks[i]);
      });
    } catch (const Error&) {
      if (documents_first) erase_node(*target_.store, target_.path);
      throw;
    }
    if (!documents_first) send_documents();
  }

  static constexpr int kMaxChunksInMemory = 16;

  std::shared_ptr<Store> folder_;
};

}  // namespace

std::unique_ptr<Replacement> make_upload_replacement(const Location& target) {
  return std::make_unique<UploadReplacement>(target);
}

}  // namespace blazarr
