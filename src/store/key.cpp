#include "store/key.h"

#include "blazarr/errors.h"

namespace blazarr {

bool is_valid_key(std::string_view key) {
  std::size_t length = 0;  // of the part so far
  bool only_dots = true;
  const auto part_is_valid = [&] { return length > 2 || !only_dots; };
  for (const char c : key) {
    if (c == '/') {
      if (!part_is_valid()) return false;
      length = 0;
      only_dots = true;
    } else {
      if (c == '\0') return false;
      ++length;
      only_dots &= c == '.';
    }
  }
  return part_is_valid();
}

void check_key(std::string_view key, std::string_view store) {
  if (is_valid_key(key)) return;
  throw ArgumentError("a key is a relative path with no part that is empty, '.' or '..'", store,
                      key);
}

void check_folder(std::string_view folder, std::string_view store) {
  if (!folder.empty()) check_key(folder, store);
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!folder.empty() && !name.empty()) path += '/';
  return path.append(name);
}

std::string folder_prefix(std::string_view folder) {
  return folder.empty() ? std::string() : std::string(folder) + '/';
}

}  // namespace blazarr
