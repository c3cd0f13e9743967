#include "engine/cache/cached_range.h"

#include <array>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "kernel/crc32c.h"
#include "runtime/buffer.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kCheckedBlock = 64 * kKiB;
constexpr std::uint64_t kMostEtagBytes = 16 * kKiB;

struct RangeHeader {
  std::uint64_t object_size;
  std::int64_t written;
  ByteRange range;
  std::uint32_t etag_size;
  std::uint32_t crc;
};

// A new layout needs another word here. The old files then count as damaged.
std::uint32_t crc_of(RangeHeader header, std::string_view etag, std::string_view object) {
  header.crc = 0;
  std::string covered = "range 1";
  return crc32c(bytes_of(
      covered.append(text_of(std::as_bytes(std::span(&header, 1)))).append(etag).append(object)));
}

std::vector<std::uint32_t> block_crcs(ByteSpan bytes) {
  std::vector<std::uint32_t> crcs;
  for (std::uint64_t at = 0; at < bytes.size(); at += kCheckedBlock) {
    crcs.push_back(crc32c(bytes.subspan(at, std::min(kCheckedBlock, bytes.size() - at))));
  }
  return crcs;
}

}  // namespace

std::optional<CachedRange> CachedRange::open(const CacheFolder& folder, const std::string& name,
                                             std::string_view object) {
  CachedRange found;
  found.file_ = folder.open(name);
  RangeHeader header = {};
  if (!found.file_ || !found.read_file(0, std::as_writable_bytes(std::span(&header, 1))) ||
      header.etag_size > kMostEtagBytes)
    return std::nullopt;
  found.version_ = {std::string(header.etag_size, ' '), header.object_size, header.written};
  found.range_ = header.range;
  if (!found.read_file(sizeof header, std::as_writable_bytes(std::span(found.version_.etag))) ||
      header.crc != crc_of(header, found.version_.etag, object))
    return std::nullopt;
  return found;
}

void CachedRange::add(const CacheFolder& folder, const std::string& name, std::string_view object,
                      const CachedVersion& version, std::uint64_t offset, ByteSpan bytes) {
  if (version.etag.size() > kMostEtagBytes) return;
  RangeHeader header = {version.size,
                        version.written,
                        {offset, bytes.size()},
                        static_cast<std::uint32_t>(version.etag.size()),
                        0};
  header.crc = crc_of(header, version.etag, object);
  const std::vector<std::uint32_t> crcs = block_crcs(bytes);
  folder.add(name,
             std::array<ByteSpan, 4>{std::as_bytes(std::span(&header, 1)), bytes_of(version.etag),
                                     std::as_bytes(std::span(crcs)), bytes});
}

bool CachedRange::read_file(std::uint64_t offset, MutableByteSpan into) const {
  try {
    return file_.read(offset, into);
  } catch (const StoreError&) {
    return false;
  }
}

bool CachedRange::read_blocks(std::uint64_t first, MutableByteSpan into) const {
  const std::uint64_t table = sizeof(RangeHeader) + version_.etag.size();
  const std::uint64_t data =
      table + ceil_divide(range_.size, kCheckedBlock) * sizeof(std::uint32_t);
  std::vector<std::uint32_t> stored(ceil_divide<std::uint64_t>(into.size(), kCheckedBlock));
  return read_file(table + first * sizeof(std::uint32_t),
                   std::as_writable_bytes(std::span(stored))) &&
         read_file(data + first * kCheckedBlock, into) && block_crcs(into) == stored;
}

bool CachedRange::read(std::uint64_t offset, MutableByteSpan into) const {
  offset -= range_.offset;
  const std::uint64_t first = offset / kCheckedBlock;
  const std::uint64_t size =
      std::min(ceil_divide(offset + into.size(), kCheckedBlock) * kCheckedBlock, range_.size) -
      first * kCheckedBlock;
  if (size == into.size()) return read_blocks(first, into);
  const Buffer<std::byte> blocks(size);
  if (!read_blocks(first, blocks.span())) return false;
  copy_bytes(blocks.span().subspan(offset % kCheckedBlock, into.size()), into.data());
  return true;
}

}  // namespace blazarr
