// The built-in codecs from bytes to bytes: compressors, checksums and the byte shuffle.
#pragma once

#include <memory>
#include <span>

#include "blazarr/codec.h"
#include "blazarr/runtime.h"
#include "codec/registry.h"

namespace blazarr {

std::span<const BuiltinCodec> builtin_compressors();

std::unique_ptr<Codec> make_blosc(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_blosc(const CodecContext& context);
std::unique_ptr<Codec> make_bz2(const CodecContext& context);
std::unique_ptr<Codec> make_gzip(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_gzip(const CodecContext& context);
std::unique_ptr<Codec> make_lz4(const CodecContext& context);
std::unique_ptr<Codec> make_lzma(const CodecContext& context);
std::unique_ptr<Codec> make_nvcomp_batch(const CodecContext& context);
std::unique_ptr<Codec> make_shuffle(const CodecContext& context);
std::unique_ptr<Codec> make_zlib(const CodecContext& context);
std::unique_ptr<Codec> make_zstd(const CodecContext& context);

// Whether the bytes are one frame of zstd that a GPU may decode to `size` bytes.
bool is_plain_zstd_frame(ByteSpan encoded, std::uint64_t size, GpuDecode choice);

}  // namespace blazarr
