// Tells what a local file is from its first bytes.
#pragma once

#include <cstdint>
#include <string>

namespace blazarr {

enum class FileKind : std::uint8_t { kNone, kOther, kZip, kHdf5, kNetcdf, kNpy, kTiff, kKerchunk };

// Returns `kNone` unless `path` is a regular file that can be read.
FileKind kind_of_file(const std::string& path);

}  // namespace blazarr
