#include "store/local/file_kind.h"

#include <filesystem>
#include <fstream>

namespace blazarr {

FileKind kind_of_file(const std::string& path) {
  using namespace std::string_view_literals;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return FileKind::kNone;
  std::ifstream file(path, std::ios::binary);
  if (!file) return FileKind::kNone;
  std::string start(4096, '\0');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  const auto has = [&](std::string_view text) { return start.find(text) != std::string::npos; };
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return FileKind::kZip;
  // MATLAB, for one, puts a block of its own first.
  if (has("\x89HDF\r\n\x1a\n")) return FileKind::kHdf5;
  if (start.starts_with("CDF")) return FileKind::kNetcdf;
  if (start.starts_with("\x93NUMPY")) return FileKind::kNpy;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(magic)) return FileKind::kTiff;
  }
  if (has("\"refs\"") || has("\".zgroup\"") || has("/.zarray\"")) return FileKind::kKerchunk;
  return FileKind::kOther;
}

}  // namespace blazarr
