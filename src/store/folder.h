// Folders of the local file system. Paths are absolute, with no `/` at the end: the root is empty.
#pragma once

#include <string>
#include <vector>

#include "store/file.h"

namespace blazarr {

// For a `path` that the system did not find: throws if that is because it, or a folder above it,
// is a link to nothing. A disk that is not mounted must not read as an empty array.
void refuse_dangling_link(const FileContext& context, std::string path);

// Empty if the folder is absent. `flags` is `O_PATH` or `O_RDONLY`.
File open_folder(const FileContext& context, const std::string& path, int flags);

// Makes the folder and those above it. Another process may remove them again at any time.
void make_folders(const FileContext& context, const std::string& path, bool durable);

void sync_folder(const FileContext& context, const std::string& path);

struct FolderEntry {
  std::string name;
  bool is_folder = false;
};

enum class Links : std::uint8_t { kFollow, kKeep };

// Nothing if there is no folder at `path`. A link to nothing is an entry, and not a folder.
std::vector<FolderEntry> read_folder(const FileContext& context, const std::string& path,
                                     Links links);

}  // namespace blazarr
