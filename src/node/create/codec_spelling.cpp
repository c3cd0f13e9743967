#include <algorithm>
#include <array>

#include "codec/registry.h"
#include "node/create/new_array.h"

namespace blazarr {
namespace {

// The codecs of numcodecs that v3 has under their own names.
constexpr std::array<std::string_view, 5> kSharedNames = {"blosc", "gzip", "zstd", "vlen-utf8",
                                                          "vlen-bytes"};

// A name's index is its number in v2.
constexpr std::array<std::string_view, 3> kBloscShuffles = {"noshuffle", "shuffle", "bitshuffle"};

void translate_blosc(Json& settings, int zarr_format, const DataType& dtype) {
  if (zarr_format == 2) settings.erase("typesize");
  Json* shuffle = settings.find("shuffle");
  if (shuffle == nullptr) return;
  if (zarr_format == 3 && shuffle->to_int() == -1) *shuffle = dtype.size() == 1 ? 2 : 1;
  for (std::size_t number = 0; number < kBloscShuffles.size(); ++number) {
    const std::string_view name = kBloscShuffles.at(number);
    if (*shuffle == Json(number) || *shuffle == Json(name)) {
      *shuffle = zarr_format == 2 ? Json(number) : Json(name);
    }
  }
}

std::string v3_name(const std::string& name, bool from_v2) {
  if (from_v2) {
    const std::string id = name.substr(kNumcodecsPrefix.size());
    return std::ranges::find(kSharedNames, id) != kSharedNames.end() ? id : name;
  }
  if (name.starts_with(kNumcodecsPrefix) || find_codec(name)) return name;
  const std::string prefixed = std::string(kNumcodecsPrefix) + name;
  return find_codec(prefixed) ? prefixed : name;
}

}  // namespace

CodecSpec translate_codec(const Json& codec, int zarr_format, const DataType& dtype) {
  const bool from_v2 = codec.find("id") != nullptr;
  CodecSpec spec = from_v2 ? parse_v2_codec(codec, "codecs") : parse_codec(codec, "codecs");
  if (codec == Json("zstd")) spec.configuration = Json::object({{"level", 0}, {"checksum", true}});
  if (zarr_format == 3) {
    spec.name = v3_name(spec.name, from_v2);
  } else if (!spec.name.starts_with(kNumcodecsPrefix)) {
    spec.name.insert(0, kNumcodecsPrefix);
  }
  if (spec.name == (zarr_format == 3 ? "blosc" : "numcodecs.blosc")) {
    translate_blosc(spec.configuration, zarr_format, dtype);
  }
  return spec;
}

}  // namespace blazarr
