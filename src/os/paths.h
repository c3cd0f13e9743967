// Questions about paths, and small files that are not a store's. Nothing here throws for a path
// that cannot be reached. The files of a store go through `FileSystem`, where tests inject faults.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>

namespace blazarr {

using PathType = std::filesystem::file_type;

// `not_found` if nothing is there, and `none` if the system would not say.
PathType path_type(const std::filesystem::path& path);
bool path_exists(const std::filesystem::path& path);
// Also true for a symbolic link that leads nowhere.
bool name_exists(const std::filesystem::path& path);

// It has no `.` part and no final `/`, so the root is empty. Throws `ArgumentError` or
// `StoreError`.
std::string absolute_path(const std::filesystem::path& path);
// With the symbolic links resolved, in the part of it that exists.
std::filesystem::path real_path(const std::filesystem::path& path);
// Nothing if it is not a symbolic link.
std::optional<std::filesystem::path> link_target(const std::filesystem::path& path);

// `TMPDIR`, or else /tmp.
std::string temporary_folder();
// Makes a folder that only this user can enter. Throws `StoreError`, also if it exists.
void make_private_folder(const std::string& path);
void remove_if_empty(const std::filesystem::path& folder);
void remove_tree(const std::filesystem::path& folder);

// The first `most` bytes. Nothing if the file cannot be opened.
std::optional<std::string> read_file(const std::filesystem::path& file, std::size_t most);
// Returns the errno of a failure, or 0.
int write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write);

}  // namespace blazarr
