#include "kernel/crc32c.h"

#include "codec/checksums/checksum.h"

namespace blazarr {

std::unique_ptr<Codec> make_crc32c(const CodecContext& context) {
  return make_checksum(context, crc32c, ChecksumLocation::kEnd);
}

std::unique_ptr<Codec> make_numcodecs_crc32c(const CodecContext& context) {
  return make_movable_checksum(context, crc32c, ChecksumLocation::kEnd);
}

}  // namespace blazarr
