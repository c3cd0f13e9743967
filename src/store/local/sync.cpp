#include "store/local/sync.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "os/limits.h"
#include "runtime/parallel.h"
#include "store/key.h"
#include "store/local/file_snapshot.h"
#include "store/local/folder.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

// Syncs that are under way together share a commit of the journal.
constexpr int kSyncsAtOnce = 16;
// One `syncfs` is far cheaper than this many `fsync`s, unless it has much else to write.
constexpr std::size_t kMinForSyncfs = 32;
constexpr std::uint64_t kDirtyBytesWorthASync = 256 * kKiB;

FileContext at_key(FileContext context, std::string_view key) {
  context.key = key;
  return context;
}

// Each folder is checked, since any may be a link to another disk.
bool are_on_one_local_disk(const FileContext& store, std::span<const std::string_view> folders) {
  std::optional<dev_t> device;
  return std::ranges::all_of(folders, [&](std::string_view folder) {
    const KeyPath path(at_key(store, folder));
    FileStatus status;
    if (store.stat(path.path(), status) != 0) return false;
    if (device) return device == status.st_dev;
    device = status.st_dev;
    return store.system->mount_of(status, -1, path.path().c_str()).is_local();
  });
}

void sync_file(const FileContext& context) {
  const KeyPath key(context);
  const File file = open_for_reading(key.context(), AT_FDCWD, key.path().c_str());
  const FileSystem::Result result = file ? context.call(&FileSystem::fsync, file.descriptor()) : 0;
  if (!means_no_fsync(result)) context.check("sync the file", result);
}

}  // namespace

void sync_files(Store& store, std::span<const std::string> keys,
                std::span<const std::string> folders) {
  const std::optional<FileContext> context = local_context(store);
  if (!context) return;
  const std::size_t count = keys.size() + folders.size();
  if (count >= kMinForSyncfs && dirty_bytes() <= count * kDirtyBytesWorthASync) {
    std::vector<std::string_view> places(folders.begin(), folders.end());
    if (places.empty()) std::ranges::transform(keys, std::back_inserter(places), parent_of);
    if (are_on_one_local_disk(*context, places)) return sync_file_system(store, places.front());
  }
  const auto sync_range = [&](std::int64_t begin, std::int64_t end) {
    for (std::size_t i = begin; std::cmp_less(i, end); ++i) {
      if (i < keys.size()) {
        sync_file(at_key(*context, keys[i]));
      } else {
        store.sync_folder(folders[i - keys.size()]);
      }
    }
  };
  const bool is_few = count <= kSyncsAtOnce / 2;
  parallel_for(static_cast<std::int64_t>(count),
               {.calling_thread_only = is_few, .io_concurrency = is_few ? 0 : kSyncsAtOnce},
               sync_range);
}

void sync_file_system(const Store& store, std::string_view folder) {
  const std::optional<FileContext> context = local_context(store);
  if (!context) return;
  const KeyPath path(at_key(*context, folder));
  if (const File file = open_folder(path.context(), path.path(), O_RDONLY)) {
    path.context().check("sync the file system",
                         context->call(&FileSystem::syncfs, file.descriptor()));
  }
}

}  // namespace blazarr
