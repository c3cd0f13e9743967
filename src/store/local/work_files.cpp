#include "store/local/work_files.h"

#include <fmt/format.h>

#include "os/process.h"
#include "runtime/settings.h"
#include "store/local/folder.h"

namespace blazarr {

using Result = FileSystem::Result;

std::string temporary_path(const std::string& path) {
  // Random, since processes on several machines may share the folder and a process id.
  return fmt::format("{}.{:x}-{:.8}{}", path, process_id(), random_token(), kLockSuffix);
}

File create_file(const FileContext& context, const std::string& path, int flags, mode_t mode) {
  const Result result = with_folders_made(context, path, setting::durable(), [&] {
    return open_to_write(context, path, flags | O_CREAT, mode);
  });
  return {context, context.check("create '" + path + "'", result)};
}

// The name of a new link is always looked up anew, and no link to a folder is ever made.
void refresh_name(const FileContext& context, const std::string& path) {
  context.call(&FileSystem::link, "/", path.c_str());
}

bool names_file(const FileContext& context, const std::string& path, const FileStatus& status,
                Mount mount) {
  if (!mount.is_coherent()) refresh_name(context, path);
  FileStatus named;
  const Result result =
      context.call(&FileSystem::fstatat, AT_FDCWD, path.c_str(), named, AT_SYMLINK_NOFOLLOW);
  if (is_gone(result)) return false;
  context.check("examine the path", result);
  return same_inode(named, status);
}

}  // namespace blazarr
