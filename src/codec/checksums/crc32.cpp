#include <libdeflate.h>

#include "codec/checksums/checksum.h"

namespace blazarr {

std::unique_ptr<Codec> make_crc32(const CodecContext& context) {
  const auto crc32 = [](ByteSpan bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); };
  return make_movable_checksum(context, crc32, ChecksumLocation::kStart);
}

}  // namespace blazarr
