// A codec as metadata names it, in either format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "blazarr/json.h"

namespace blazarr {

inline constexpr std::string_view kNumcodecsPrefix = "numcodecs.";

struct CodecSpec {
  // The v3 name. The v2 codec `x` is `numcodecs.x`.
  std::string name;
  Json configuration = Json::object();
};

// A v3 codec is an object or a bare name. Errors name `field`.
CodecSpec parse_codec(const Json& codec, std::string_view field);
std::vector<CodecSpec> parse_codec_list(const Json& list, std::string_view field);

// Writes the strict v3 form, in which every codec is an object.
Json codec_list_to_json(const std::vector<CodecSpec>& codecs);

// The `transpose` that reverses the axes.
CodecSpec fortran_order_codec(std::size_t rank);

// A v2 codec is an object with an `id`.
CodecSpec parse_v2_codec(const Json& codec, std::string_view field);
// The codec's name must begin with `kNumcodecsPrefix`.
Json v2_codec_to_json(const CodecSpec& codec);

}  // namespace blazarr
