#include "codec/filters/builtin.h"

#include <array>

namespace blazarr {

std::span<const BuiltinCodec> builtin_filters() {
  using enum CodecKind;
  static constexpr auto kFilters = std::to_array<BuiltinCodec>({
      {"vlen-bytes", kArrayToBytes, make_vlen_bytes},
      {"vlen-utf8", kArrayToBytes, make_vlen_utf8},
      {"numcodecs.vlen-bytes", kArrayToBytes, make_vlen_bytes},
      {"numcodecs.vlen-utf8", kArrayToBytes, make_vlen_utf8},
      {"bitround", kArrayToArray, make_bitround},
      {"cast_value", kArrayToArray, make_cast_value},
      {"scale_offset", kArrayToArray, make_scale_offset},
      {"numcodecs.astype", kArrayToArray, make_astype},
      {"numcodecs.bitround", kArrayToArray, make_numcodecs_bitround},
      {"numcodecs.categorize", kArrayToArray, make_categorize},
      {"numcodecs.delta", kArrayToArray, make_delta},
      {"numcodecs.fixedscaleoffset", kArrayToArray, make_fixed_scale_offset},
      {"numcodecs.packbits", kArrayToArray, make_packbits},
      {"numcodecs.quantize", kArrayToArray, make_quantize},
  });
  return kFilters;
}

std::span<const BuiltinCodec> builtin_object_codecs() {
  static constexpr auto kCodecs = std::to_array<BuiltinCodec>({
      {"numcodecs.json2", CodecKind::kArrayToBytes, make_json_lists},
      {"numcodecs.msgpack2", CodecKind::kArrayToBytes, make_msgpack_lists},
      {"numcodecs.vlen-array", CodecKind::kArrayToBytes, make_vlen_array},
  });
  return kCodecs;
}

}  // namespace blazarr
