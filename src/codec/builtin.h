// The functions that make the built-in codecs. The table in registry.cpp gives them their names.
#pragma once

#include <memory>

#include "blazarr/codec.h"

namespace blazarr {

std::unique_ptr<Codec> make_bytes_codec(const CodecContext& context);
std::unique_ptr<Codec> make_sharding_codec(const CodecContext& context);
std::unique_ptr<Codec> make_transpose_codec(const CodecContext& context);

// In compressors/.
std::unique_ptr<Codec> make_blosc(const CodecContext& context);
std::unique_ptr<Codec> make_bz2(const CodecContext& context);
std::unique_ptr<Codec> make_gzip(const CodecContext& context);
std::unique_ptr<Codec> make_lz4(const CodecContext& context);
std::unique_ptr<Codec> make_lzma(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_blosc(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_gzip(const CodecContext& context);
std::unique_ptr<Codec> make_nvcomp_batch(const CodecContext& context);
std::unique_ptr<Codec> make_shuffle(const CodecContext& context);
std::unique_ptr<Codec> make_zlib(const CodecContext& context);
std::unique_ptr<Codec> make_zstd(const CodecContext& context);

// In checksums.cpp.
std::unique_ptr<Codec> make_adler32(const CodecContext& context);
std::unique_ptr<Codec> make_crc32(const CodecContext& context);
std::unique_ptr<Codec> make_crc32c(const CodecContext& context);
std::unique_ptr<Codec> make_fletcher32(const CodecContext& context);
std::unique_ptr<Codec> make_jenkins_lookup3(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_crc32c(const CodecContext& context);

// In filters/.
std::unique_ptr<Codec> make_astype(const CodecContext& context);
std::unique_ptr<Codec> make_bitround(const CodecContext& context);
std::unique_ptr<Codec> make_cast_value(const CodecContext& context);
std::unique_ptr<Codec> make_categorize(const CodecContext& context);
std::unique_ptr<Codec> make_delta(const CodecContext& context);
std::unique_ptr<Codec> make_fixed_scale_offset(const CodecContext& context);
std::unique_ptr<Codec> make_json_lists(const CodecContext& context);
std::unique_ptr<Codec> make_msgpack_lists(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_bitround(const CodecContext& context);
std::unique_ptr<Codec> make_packbits(const CodecContext& context);
std::unique_ptr<Codec> make_quantize(const CodecContext& context);
std::unique_ptr<Codec> make_scale_offset(const CodecContext& context);
std::unique_ptr<Codec> make_vlen_array(const CodecContext& context);
std::unique_ptr<Codec> make_vlen_bytes(const CodecContext& context);
std::unique_ptr<Codec> make_vlen_utf8(const CodecContext& context);

}  // namespace blazarr
