#include "store/local/folder.h"

#include <cstddef>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "store/key.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

Result try_open_folder(const FileContext& context, const std::string& path, int flags) {
  return context.call(&FileSystem::open, AT_FDCWD, path.empty() ? "/" : path.c_str(),
                      flags | O_DIRECTORY | O_CLOEXEC, 0);
}

bool is_folder(const FileContext& context, const File& parent, const char* name, unsigned char type,
               Links links) {
  const bool follow = links == Links::kFollow;
  if (type != DT_UNKNOWN && (type != DT_LNK || !follow)) return type == DT_DIR;
  FileStatus status;
  const Result result = context.call(&FileSystem::fstatat, parent.descriptor(), name, status,
                                     follow ? 0 : AT_SYMLINK_NOFOLLOW);
  if (result == -ENOENT) return false;
  context.check("examine '" + std::string(name) + "'", result);
  return S_ISDIR(status.st_mode);
}

bool is_erased_but_open(std::string_view name) {
  for (const std::string_view start : {".nfs", ".fuse_hidden"}) {
    if (name.starts_with(start) && name.size() >= start.size() + 16 &&
        name.find_first_not_of("0123456789abcdef", start.size()) == std::string_view::npos) {
      return true;
    }
  }
  return false;
}

// Makes `path` and the folders above it. Another process may remove them again at any time.
void make_folders(const FileContext& context, const std::string& path, bool durable) {
  if (path.empty()) return;
  const std::string parent(parent_of(path));
  Result result = context.call(&FileSystem::mkdir, path.c_str());
  if (is_gone(result)) {
    make_folders(context, parent, durable);
    result = context.call(&FileSystem::mkdir, path.c_str());
  }
  if (result == -EEXIST || is_gone(result)) {
    refuse_dangling_link(context, path);
    return;
  }
  context.check("make the folder", result);
  // Each commit syncs the folders inside the store, which leaves the root and those above it.
  if (durable && path.size() <= context.store.size()) sync_folder(context, parent);
}

}  // namespace

Mount refuse_dangling_link(const FileContext& context, std::string path) {
  for (FileStatus status; !path.empty(); path.resize(parent_of(path).size())) {
    Result result = context.lstat(path, status);
    if (is_gone(result)) continue;
    if (result == 0 && S_ISLNK(status.st_mode)) {
      result = context.stat(path, status);
      // The code is not ENOENT, which callers take for absence.
      if (result == -ENOENT) context.fail(ENOLINK, "'" + path + "' is a link to nothing");
    }
    context.check("examine the path", result);
    return context.system->mount_of(status, -1, path.c_str());
  }
  return Mount(Mount::Kind::kOther);
}

// Opening a folder fetches its attributes, and names that were cached under older ones are dropped.
void refresh_absent_names(const FileContext& context, std::string path) {
  while (!path.empty()) {
    path.resize(parent_of(path).size());
    const Result result = try_open_folder(context, path, O_RDONLY);
    if (result >= 0) context.system->close(static_cast<int>(result));
    if (!is_gone(result)) return;
  }
}

File open_folder(const FileContext& context, const std::string& path, int flags) {
  const Result result = try_open_folder(context, path, flags);
  if (!is_gone(result)) return {context, context.check("open the folder", result)};
  refuse_dangling_link(context, path);
  return {};
}

Result with_folders_made(const FileContext& context, const std::string& path, bool durable,
                         FunctionRef<Result()> create) {
  // More than two tries are needed only while someone else is removing the folders.
  constexpr int kMaxTries = 16;
  for (int tries = 1;; ++tries) {
    const Result result = create();
    if (!is_gone(result) || tries == kMaxTries) return result;
    make_folders(context, std::string(parent_of(path)), durable);
  }
}

void sync_folder(const FileContext& context, const std::string& path) {
  const File folder(context,
                    context.check("open the folder", try_open_folder(context, path, O_RDONLY)));
  const Result result = context.call(&FileSystem::fsync, folder.descriptor());
  // Some file systems have nothing to sync for a folder, and say so.
  if (result != -EINVAL) context.check("sync the folder", result);
}

void sync_folders_above(const FileContext& context, std::string path) {
  while (path.size() > context.store.size()) {
    path.resize(parent_of(path).size());
    sync_folder(context, path);
  }
}

std::vector<FolderEntry> read_folder(const FileContext& context, const std::string& path,
                                     Links links) {
  const Result opened = try_open_folder(context, path, O_RDONLY);
  if (is_gone(opened)) refuse_dangling_link(context, path);
  if (is_gone(opened) || opened == -ENOTDIR) return {};
  const File folder(context, context.check("open the folder", opened));

  Scratch scratch;
  const MutableByteSpan records = scratch.reserve(32 * kKiB);
  std::vector<FolderEntry> entries;
  for (;; checkpoint()) {
    const Result size = context.call(&FileSystem::getdents, folder.descriptor(), records);
    if (is_gone(size) || context.check("list the folder", size) == 0) return entries;
    for (const std::byte* record = records.data(); record < records.data() + size;
         record += load_le<std::uint16_t>(record + offsetof(dirent64, d_reclen))) {
      const auto* name = reinterpret_cast<const char*>(record + offsetof(dirent64, d_name));
      if (!is_valid_key(name) || is_erased_but_open(name)) continue;
      const auto type = load_le<unsigned char>(record + offsetof(dirent64, d_type));
      entries.push_back({name, is_folder(context, folder, name, type, links)});
    }
  }
}

}  // namespace blazarr
