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

// A v3 codec is an object or a bare name. `field` is its place, for errors.
CodecSpec parse_codec(const Json& codec, std::string_view field);
std::vector<CodecSpec> parse_codec_list(const Json& list, std::string_view field);

// The strict v3 form of such a list.
Json codec_list_to_json(const std::vector<CodecSpec>& codecs);

// The `transpose` that reverses the axes.
CodecSpec fortran_order_codec(std::size_t rank);

// An object with an `id`.
CodecSpec parse_v2_codec(const Json& codec, std::string_view field);
// For a codec whose name has the prefix.
Json v2_codec_to_json(const CodecSpec& codec);

}  // namespace blazarr
