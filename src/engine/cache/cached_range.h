// One file of a disk cache: a range of one version of an object.
//
// It has a header, the ETag, a CRC-32C of each 64 KiB of the range, and then the range. The
// header's own CRC covers the ETag and the object's name too, so a file in the wrong place is
// damaged as well.
#pragma once

#include <optional>

#include "engine/cache/cache_folder.h"

namespace blazarr {

struct CachedVersion {
  std::string etag;
  std::uint64_t size = 0;
  // In nanoseconds since 1970, or 0.
  std::int64_t written = 0;
};

class CachedRange {
 public:
  // `object` is the hash that names the object. Returns nothing if the file is absent or damaged.
  static std::optional<CachedRange> open(const CacheFolder& folder, const std::string& name,
                                         std::string_view object);
  static void add(const CacheFolder& folder, const std::string& name, std::string_view object,
                  const CachedVersion& version, std::uint64_t offset, ByteSpan bytes);

  const CachedVersion& version() const { return version_; }
  ByteRange range() const { return range_; }

  // `offset` counts in the object. Returns false if the bytes are damaged.
  bool read(std::uint64_t offset, MutableByteSpan into) const;

 private:
  bool read_file(std::uint64_t offset, MutableByteSpan into) const;
  bool read_blocks(std::uint64_t first, MutableByteSpan into) const;

  File file_;
  CachedVersion version_;
  ByteRange range_;
};

}  // namespace blazarr
