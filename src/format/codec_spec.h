// A codec as metadata names it, in either format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "blazarr/json.h"

namespace blazarr {

struct CodecSpec {
  // The v3 name. The v2 codec `x` is `numcodecs.x`.
  std::string name;
  Json configuration = Json::object();
};

// A v3 list of codecs, each an object or a bare name. `field` is its place, for errors.
std::vector<CodecSpec> parse_codec_list(const Json& list, std::string_view field);

// The strict v3 form of such a list.
Json codec_list_to_json(const std::vector<CodecSpec>& codecs);

}  // namespace blazarr
