// The codecs that work on elements: filters, and the serializers of variable-size items.
#pragma once

#include <memory>
#include <span>

#include "codec/registry.h"

namespace blazarr {

std::span<const BuiltinCodec> builtin_filters();
// These are for arrays of objects. On other arrays, their names are left to numcodecs.
std::span<const BuiltinCodec> builtin_object_codecs();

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
