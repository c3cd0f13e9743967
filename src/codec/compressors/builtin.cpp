#include "codec/compressors/builtin.h"

#include <array>

#include "codec/checksums/checksum.h"

namespace blazarr {

std::span<const BuiltinCodec> builtin_compressors() {
  constexpr CodecKind kKind = CodecKind::kBytesToBytes;
  static constexpr auto kCodecs = std::to_array<BuiltinCodec>({
      {"blosc", kKind, make_blosc},
      {"crc32c", kKind, make_crc32c},
      {"gzip", kKind, make_gzip},
      {"zstd", kKind, make_zstd},
      {"numcodecs.adler32", kKind, make_adler32},
      {"numcodecs.blosc", kKind, make_numcodecs_blosc},
      {"numcodecs.bz2", kKind, make_bz2},
      {"numcodecs.crc32", kKind, make_crc32},
      {"numcodecs.crc32c", kKind, make_numcodecs_crc32c},
      {"numcodecs.fletcher32", kKind, make_fletcher32},
      {"numcodecs.gzip", kKind, make_numcodecs_gzip},
      {"numcodecs.jenkins_lookup3", kKind, make_jenkins_lookup3},
      {"numcodecs.lz4", kKind, make_lz4},
      {"numcodecs.lzma", kKind, make_lzma},
      {"numcodecs.nvcomp_batch", kKind, make_nvcomp_batch},
      {"numcodecs.shuffle", kKind, make_shuffle},
      {"numcodecs.zlib", kKind, make_zlib},
      {"numcodecs.zstd", kKind, make_zstd},
  });
  return kCodecs;
}

}  // namespace blazarr
