#include "store/folder.h"

#include <dirent.h>
#include <fcntl.h>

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

}  // namespace

void refuse_dangling_link(const FileContext& context, std::string path) {
  for (FileStatus status; !path.empty(); path.resize(parent_of(path).size())) {
    Result result =
        context.call(&FileSystem::fstatat, AT_FDCWD, path.c_str(), status, AT_SYMLINK_NOFOLLOW);
    if (result == -ENOENT) continue;
    if (result == 0 && S_ISLNK(status.st_mode)) {
      result = context.call(&FileSystem::fstatat, AT_FDCWD, path.c_str(), status, 0);
      // Not ENOENT, which callers take for absence.
      if (result == -ENOENT) context.fail(ENOLINK, "'" + path + "' is a link to nothing");
    }
    context.check("examine the path", result);
    return;
  }
}

File open_folder(const FileContext& context, const std::string& path, int flags) {
  const Result result = try_open_folder(context, path, flags);
  if (result != -ENOENT) return {context, context.check("open the folder", result)};
  refuse_dangling_link(context, path);
  return {};
}

void make_folders(const FileContext& context, const std::string& path, bool durable) {
  if (path.empty()) return;
  const std::string parent(parent_of(path));
  Result result = context.call(&FileSystem::mkdir, path.c_str());
  if (result == -ENOENT) {
    make_folders(context, parent, durable);
    result = context.call(&FileSystem::mkdir, path.c_str());
  }
  if (result == -EEXIST || result == -ENOENT) {
    refuse_dangling_link(context, path);
    return;
  }
  context.check("make the folder", result);
  // The store's own folders are synced by each commit, whoever made them.
  if (durable && path.size() <= context.store.size()) sync_folder(context, parent);
}

void sync_folder(const FileContext& context, const std::string& path) {
  const File folder(context,
                    context.check("open the folder", try_open_folder(context, path, O_RDONLY)));
  const Result result = context.call(&FileSystem::fsync, folder.descriptor());
  // Some file systems have nothing to sync for a folder, and say so.
  if (result != -EINVAL) context.check("sync the folder", result);
}

std::vector<FolderEntry> read_folder(const FileContext& context, const std::string& path,
                                     Links links) {
  const Result opened = try_open_folder(context, path, O_RDONLY);
  if (opened == -ENOENT) refuse_dangling_link(context, path);
  if (opened == -ENOENT || opened == -ENOTDIR) return {};
  const File folder(context, context.check("open the folder", opened));

  Scratch scratch;
  const MutableByteSpan records = scratch.reserve(32 * kKiB);
  std::vector<FolderEntry> entries;
  for (;; checkpoint()) {
    const Result size = context.call(&FileSystem::getdents, folder.descriptor(), records);
    // ENOENT: the folder has been removed meanwhile.
    if (size == -ENOENT || context.check("list the folder", size) == 0) return entries;
    for (const std::byte* record = records.data(); record < records.data() + size;
         record += load_le<std::uint16_t>(record + offsetof(dirent64, d_reclen))) {
      const auto* name = reinterpret_cast<const char*>(record + offsetof(dirent64, d_name));
      if (!is_valid_key(name)) continue;  // "." and ".."
      const auto type = load_le<unsigned char>(record + offsetof(dirent64, d_type));
      entries.push_back({name, is_folder(context, folder, name, type, links)});
    }
  }
}

}  // namespace blazarr
