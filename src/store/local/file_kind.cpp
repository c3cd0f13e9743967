#include "store/local/file_kind.h"

#include "os/paths.h"

namespace blazarr {

FileKind kind_of_file(const std::string& path) {
  using namespace std::string_view_literals;
  if (path_type(path) != PathType::regular) return FileKind::kNone;
  const std::optional<std::string> read = read_file(path, 4096);
  if (!read) return FileKind::kNone;
  const std::string& start = *read;
  const auto has = [&](std::string_view text) { return start.find(text) != std::string::npos; };
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return FileKind::kZip;
  // HDF5's signature need not be at the start: MATLAB puts a block of its own first.
  if (has("\x89HDF\r\n\x1a\n")) return FileKind::kHdf5;
  if (start.starts_with("CDF")) return FileKind::kNetcdf;
  if (start.starts_with("\x93NUMPY")) return FileKind::kNpy;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(magic)) return FileKind::kTiff;
  }
  if (has("\"refs\"") || has("\"templates\"") || has("\"zarr.json\"") || has("\".zgroup\"") ||
      has(".zarray\""))
    return FileKind::kKerchunk;
  return FileKind::kOther;
}

}  // namespace blazarr
