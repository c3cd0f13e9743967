#include "engine/cache/cache_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/key.h"
#include "store/local/folder.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kDiskBlock = 4 * kKiB;
constexpr mode_t kPrivateFile = S_IRUSR | S_IWUSR;
// A process that was stopped while it held the lock must not stop the others.
constexpr std::chrono::seconds kLongestLockWait{2};

// A file takes whole blocks, and one more is counted for its name or subfolder.
std::uint64_t charge_for(std::uint64_t size) {
  return (ceil_divide(size, kDiskBlock) + 1) * kDiskBlock;
}

bool is_cache_name(std::string_view name) {
  return name.size() >= 32 &&
         name.find_first_not_of("0123456789abcdef-.") == std::string_view::npos;
}

}  // namespace

CacheFolder::CacheFolder(const std::string& folder, std::uint64_t capacity)
    : root_(fmt::format("{}/blazarr-cache-{}", folder, user_id())),
      capacity_(capacity),
      context_{&FileSystem::native(), root_, {}} {
  if (capacity == 0) throw ArgumentError("a cache's folder needs a size above 0");
  make_root();
}

void CacheFolder::make_root() const {
  FileStatus status;
  if (context_.lstat(root_, status) != 0) {
    with_folders_made(context_, root_, false, [&] { return make_private_folder_if_absent(root_); });
    context_.check("create the cache's folder", context_.lstat(root_, status));
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != user_id() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    context_.fail(EACCES, "a cache needs this to be a folder that only its user can enter");
  }
}

File CacheFolder::open(const std::string& name) const {
  const std::string path = join_path(root_, name);
  File file(context_, std::max<FileSystem::Result>(open_work_file(context_, path, O_RDONLY), -1));
  FileStatus status;
  // Another user may have made the folder anew, after it was deleted.
  if (!file || context_.call(&FileSystem::fstat, file.descriptor(), status) != 0 ||
      !S_ISREG(status.st_mode) || status.st_uid != user_id())
    return {};
  if (std::chrono::system_clock::now() - to_time_point(status.st_mtim) > std::chrono::seconds(10))
    context_.call(&FileSystem::touch, path.c_str());
  return file;
}

std::vector<std::string> CacheFolder::list(const std::string& subfolder) const {
  std::vector<std::string> names;
  try {
    for (const FolderEntry& entry :
         read_folder(context_, join_path(root_, subfolder), Links::kKeep)) {
      if (is_cache_name(entry.name)) names.push_back(join_path(subfolder, entry.name));
    }
  } catch (const StoreError&) {  // NOLINT(bugprone-empty-catch): then there is nothing to use
  }
  return names;
}

void CacheFolder::remove(const std::string& name) const {
  const std::string path = join_path(root_, name);
  context_.call(&FileSystem::unlink, path.c_str());
  if (!parent_of(name).empty())
    context_.call(&FileSystem::rmdir, std::string(parent_of(path)).c_str());
}

void CacheFolder::add(const std::string& name, std::span<const ByteSpan> parts) const {
  std::uint64_t size = 0;
  for (const ByteSpan part : parts) size += part.size();
  if (charge_for(size) > capacity_ / 2) return;
  const std::string draft = fmt::format("{}/{}{}.d", root_, random_token(), random_token());
  const std::string path = join_path(root_, name);
  try {
    make_root();
    File file = create_within_capacity(draft, size);
    for (std::uint64_t at = 0; const ByteSpan part : parts)
      file.write(std::exchange(at, at + part.size()), part);
    file.close();
    if (!parent_of(name).empty()) make_private_folder_if_absent(std::string(parent_of(path)));
    context_.check("name the file",
                   context_.call(&FileSystem::rename, draft.c_str(), path.c_str()));
  } catch (const StoreError&) {
    context_.call(&FileSystem::unlink, draft.c_str());
  }
}

// The file has its whole size before the lock is released, so that others count it.
File CacheFolder::create_within_capacity(const std::string& path, std::uint64_t size) const {
  const File usage(
      context_, context_.check("open the count", open_work_file(context_, root_ + "/usage",
                                                                O_RDWR | O_CREAT, kPrivateFile)));
  const ClosedInChild closed_in_child(usage.descriptor());
  const auto deadline = std::chrono::steady_clock::now() + kLongestLockWait;
  // Where locks are refused, the count is only approximate.
  for (Backoff backoff;; backoff.wait()) {
    const FileSystem::Result result =
        context_.call(&FileSystem::set_lock, usage.descriptor(), F_WRLCK);
    if (result != -EAGAIN && result != -EACCES) break;
    if (std::chrono::steady_clock::now() > deadline) context_.fail_to("lock the count", result);
  }
  // The second number is the first with its bits flipped, which shows damage.
  std::array<std::uint64_t, 2> count = {};
  context_.call(&FileSystem::pread, usage.descriptor(), std::as_writable_bytes(std::span(count)),
                0);
  const std::uint64_t room = capacity_ - charge_for(size);
  if (count[0] != ~count[1] || count[0] > room) count[0] = evict_down_to(room - room / 8);
  count[0] += charge_for(size);
  count[1] = ~count[0];
  usage.write(0, std::as_bytes(std::span(count)));
  File file(context_, context_.check("create a file",
                                     open_work_file(context_, path, O_WRONLY | O_CREAT | O_EXCL,
                                                    kPrivateFile)));
  context_.check("size the file", context_.call(&FileSystem::ftruncate, file.descriptor(), size));
  return file;
}

// Returns the bytes that are left.
std::uint64_t CacheFolder::evict_down_to(std::uint64_t bytes) const {
  struct Found {
    std::chrono::system_clock::time_point used;
    std::uint64_t charge;
    std::string name;
  };
  std::vector<Found> files;
  std::uint64_t total = 0;
  for (std::vector<std::string> names = list(""); !names.empty(); checkpoint()) {
    std::string name = std::move(names.back());
    names.pop_back();
    FileStatus status;
    if (context_.lstat(join_path(root_, name), status) != 0) continue;
    if (S_ISDIR(status.st_mode) && parent_of(name).empty())
      std::ranges::move(list(name), std::back_inserter(names));
    if (!S_ISREG(status.st_mode)) continue;
    files.push_back({to_time_point(status.st_mtim), charge_for(status.st_size), std::move(name)});
    total += files.back().charge;
  }
  std::ranges::sort(files, {}, &Found::used);
  for (auto file = files.begin(); total > bytes; ++file) {
    remove(file->name);
    total -= file->charge;
  }
  return total;
}

}  // namespace blazarr
