#include "os/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "blazarr/errors.h"
#include "os/process.h"

namespace blazarr {

namespace fs = std::filesystem;

PathType path_type(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}

bool path_exists(const fs::path& path) { return fs::exists(fs::file_status(path_type(path))); }

bool name_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::string absolute_path(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) {
    throw ArgumentError("a path cannot hold a NUL", path.native());
  }
  std::error_code error;
  const fs::path absolute = fs::absolute(path.empty() ? "." : path, error);
  if (error) {
    throw StoreError(error.value(), "cannot find the working folder: " + error.message(),
                     path.native());
  }
  // ".." stays: after a link, it does not undo the part before it.
  std::string result;
  for (const fs::path& part : absolute.relative_path()) {
    if (!part.empty() && part != ".") result.append(1, '/').append(part.native());
  }
  return result;
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

std::optional<fs::path> link_target(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::read_symlink(path, error);
  if (error) return std::nullopt;
  return target;
}

std::string temporary_folder() {
  const std::string folder = environment("TMPDIR");
  return absolute_path(folder.empty() ? "/tmp" : folder);
}

void make_private_folder(const std::string& path) {
  if (::mkdir(path.c_str(), S_IRWXU) == 0) return;
  const int code = errno;
  throw StoreError(code, "cannot create the folder: " + std::generic_category().message(code),
                   path);
}

int make_private_folder_if_absent(const std::string& path) {
  return ::mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST ? 0 : -errno;
}

void remove_if_empty(const fs::path& folder) {
  std::error_code not_empty;
  fs::remove(folder, not_empty);
}

void remove_tree(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

std::optional<std::string> read_file(const fs::path& file, std::size_t most) {
  std::ifstream in(file, std::ios::binary);
  if (!in) return std::nullopt;
  std::string text;
  for (char c = 0; text.size() < most && in.get(c);) text += c;
  return text;
}

bool replace_private_file(const std::string& file, std::string_view text) {
  const std::string draft = file + '.' + random_token();
  const int out = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (out < 0) return false;
  const bool is_written = ::write(out, text.data(), text.size()) == std::ssize(text);
  if (::close(out) == 0 && is_written && ::rename(draft.c_str(), file.c_str()) == 0) return true;
  ::unlink(draft.c_str());
  return false;
}

int write_file(const fs::path& file, const std::function<void(std::ostream&)>& write) {
  std::ofstream out(file);
  write(out);
  if (out) out.close();
  return out ? 0 : errno;
}

}  // namespace blazarr
