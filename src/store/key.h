// The rules for keys and folders, which every store applies.
#pragma once

#include <string>
#include <string_view>

namespace blazarr {

// Whether `key` is a relative path with no NUL, and no part that is empty, `.` or `..`.
bool is_valid_key(std::string_view key);

// These throw `ArgumentError`. A folder is a key, or empty for the root.
void check_key(std::string_view key, std::string_view store);
void check_folder(std::string_view folder, std::string_view store);

// Joins two paths with a `/`, unless either is empty.
std::string join_path(std::string_view folder, std::string_view name);

// What every key below `folder` starts with.
std::string folder_prefix(std::string_view folder);

// The part of `path` before its last `/`. Empty if there is no `/`.
inline std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

}  // namespace blazarr
