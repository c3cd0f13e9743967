// Folders of the local file system. Paths are absolute, with no `/` at the end: the root
// is empty.
#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "store/local/file.h"

namespace blazarr {

// Called when `path` was not found. Throws if the cause is that `path`, or a folder above it, is a
// link to nothing: a disk that is not mounted must not read as an empty array. Otherwise returns
// the file system of the nearest folder that exists.
Mount refuse_dangling_link(const FileContext& context, std::string path);

// Makes a network file system forget the names that it has cached as absent in the nearest folder
// above `path` that exists.
void refresh_absent_names(const FileContext& context, std::string path);

// Empty if the folder is absent. `flags` is `O_PATH` or `O_RDONLY`.
File open_folder(const FileContext& context, const std::string& path, int flags);

// Calls `create`, which makes `path`. If the folders above are missing, makes them and tries again.
FileSystem::Result with_folders_made(const FileContext& context, const std::string& path,
                                     bool durable, FunctionRef<FileSystem::Result()> create);

void sync_folder(const FileContext& context, const std::string& path);

// Syncs each folder above `path`, up to the store's root. Any of them may be new, and the process
// that made it may not have synced it.
void sync_folders_above(const FileContext& context, std::string path);

struct FolderEntry {
  std::string name;
  bool is_folder = false;

  bool operator==(const FolderEntry&) const = default;
};

enum class Links : std::uint8_t { kFollow, kKeep };

// Lists a folder. The result is empty if there is no folder at `path`. A link to nothing is an
// entry that is not a folder. The placeholders that NFS and FUSE keep for files that were erased
// while open are left out.
std::vector<FolderEntry> read_folder(const FileContext& context, const std::string& path,
                                     Links links);

}  // namespace blazarr
