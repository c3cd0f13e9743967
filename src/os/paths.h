// Questions about paths, and small files that are not a store's. Errors are ignored unless a
// comment says otherwise. The files of a store go through `FileSystem`, where tests inject faults.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>

namespace blazarr {

using PathType = std::filesystem::file_type;

// Returns `not_found` if nothing is there, and `none` if the system would not say.
PathType path_type(const std::filesystem::path& path);
bool path_exists(const std::filesystem::path& path);
// Like `path_exists`, but also true for a dangling symbolic link.
bool name_exists(const std::filesystem::path& path);

// The result has no `.` part and no final `/`, so the root is the empty string. Throws
// `ArgumentError` or `StoreError`.
std::string absolute_path(const std::filesystem::path& path);
// Resolves the symbolic links in the part of `path` that exists.
std::filesystem::path real_path(const std::filesystem::path& path);
// Returns nothing if `path` is not a symbolic link.
std::optional<std::filesystem::path> link_target(const std::filesystem::path& path);

// `TMPDIR`, or else /tmp.
std::string temporary_folder();
// Makes a folder that only this user can enter. Throws `StoreError`, also if it exists.
void make_private_folder(const std::string& path);
// The same, but returns minus the errno of a failure, and 0 if the folder exists.
int make_private_folder_if_absent(const std::string& path);
void remove_if_empty(const std::filesystem::path& folder);
void remove_tree(const std::filesystem::path& folder);

// Returns up to `most` bytes from the start, or nothing if the file cannot be opened.
std::optional<std::string> read_file(const std::filesystem::path& file, std::size_t most);
// Returns the errno of a failure, or 0.
int write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write);

// Replaces a file all at once, by one that only this user can read. Returns whether it could.
bool replace_private_file(const std::string& file, std::string_view text);

}  // namespace blazarr
