#include "store/local/work_files.h"

#include <fmt/format.h>

#include "os/process.h"

namespace blazarr {

std::string temporary_path(const std::string& path) {
  // The name has a random part, since processes on several machines may share a folder and an id.
  return fmt::format("{}.{:x}-{:.8}{}", path, process_id(), random_token(), kLockSuffix);
}

// The name of a new link is always looked up on the server. The link itself always fails, since "/"
// is a folder.
void refresh_name(const FileContext& context, const std::string& path) {
  context.call(&FileSystem::link, "/", path.c_str());
}

bool names_file(const FileContext& context, const std::string& path, const FileStatus& status,
                Mount mount) {
  if (!mount.is_coherent()) refresh_name(context, path);
  FileStatus named;
  const FileSystem::Result result = context.lstat(path, named);
  if (is_gone(result)) return false;
  context.check("examine the path", result);
  return named.st_dev == status.st_dev && named.st_ino == status.st_ino;
}

}  // namespace blazarr
