// Folders of the local file system. Paths are absolute, with no `/` at the end: the root
// is empty.
#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "store/local/file.h"

namespace blazarr {

// For a `path` that the system did not find: throws if that is because it, or a folder above it,
// is a link to nothing. A disk that is not mounted must not read as an empty array. Otherwise
// gives the file system of the nearest folder that exists.
Mount refuse_dangling_link(const FileContext& context, std::string path);

// Makes a network file system forget the names that it has cached as absent in the nearest folder
// above `path` that exists.
void refresh_absent_names(const FileContext& context, std::string path);

// Empty if the folder is absent. `flags` is `O_PATH` or `O_RDONLY`.
File open_folder(const FileContext& context, const std::string& path, int flags);

// Calls `create`, which makes `path`. If it fails for lack of the folders above, makes those.
FileSystem::Result with_folders_made(const FileContext& context, const std::string& path,
                                     bool durable, FunctionRef<FileSystem::Result()> create);

void sync_folder(const FileContext& context, const std::string& path);

// All the way up to the store's root, since a folder may be new and its maker not have synced it.
void sync_folders_above(const FileContext& context, std::string path);

struct FolderEntry {
  std::string name;
  bool is_folder = false;

  bool operator==(const FolderEntry&) const = default;
};

enum class Links : std::uint8_t { kFollow, kKeep };

// Nothing if there is no folder at `path`. A link to nothing is an entry, and not a folder. What
// stands in for a file that was erased while it is open, on NFS and FUSE, is left out.
std::vector<FolderEntry> read_folder(const FileContext& context, const std::string& path,
                                     Links links);

}  // namespace blazarr
