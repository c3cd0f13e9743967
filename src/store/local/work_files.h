// Work files: the files and folders that writers keep beside a key (see claim.h). All their names
// end in `kLockSuffix`, so that our listings and TensorStore's leave them out.
#pragma once

#include <string>
#include <string_view>

#include "store/local/file.h"

namespace blazarr {

inline constexpr std::string_view kLockSuffix = ".__lock";
inline constexpr std::string_view kClaimSuffix = ".__claim.__lock";
inline constexpr std::string_view kDraftSuffix = ".__draft.__lock";
inline constexpr std::string_view kReadySuffix = ".__ready.__lock";

inline std::string with_suffix(std::string_view path, std::string_view suffix) {
  std::string joined;
  joined.reserve(path.size() + suffix.size());
  return joined.append(path).append(suffix);
}

// A name next to `path` that no other writer will choose.
std::string temporary_path(const std::string& path);

// Makes a network file system ask its server what `path` is now, and not its cache.
void refresh_name(const FileContext& context, const std::string& path);

// Whether `path` is the open file that has that `status`.
bool names_file(const FileContext& context, const std::string& path, const FileStatus& status,
                Mount mount);

}  // namespace blazarr
