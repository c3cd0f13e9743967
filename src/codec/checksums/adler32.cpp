#include <libdeflate.h>

#include "codec/checksums/checksum.h"

namespace blazarr {

std::unique_ptr<Codec> make_adler32(const CodecContext& context) {
  const auto adler32 = [](ByteSpan bytes) {
    return libdeflate_adler32(1, bytes.data(), bytes.size());
  };
  return make_movable_checksum(context, adler32, ChecksumLocation::kStart);
}

}  // namespace blazarr
