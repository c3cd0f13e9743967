#include "format/codec_spec.h"

#include "format/json_fields.h"

namespace blazarr {

CodecSpec parse_codec(const Json& codec, std::string_view field) {
  const auto [name, configuration] = as_extension(codec, field);
  // Drafts of v3 called the `bytes` codec `endian`.
  return {.name = name == "endian" ? "bytes" : name, .configuration = configuration};
}

std::vector<CodecSpec> parse_codec_list(const Json& list, std::string_view field) {
  std::vector<CodecSpec> codecs;
  for (const Json& codec : as_list(list, field)) codecs.push_back(parse_codec(codec, field));
  return codecs;
}

Json codec_list_to_json(const std::vector<CodecSpec>& codecs) {
  Json::Array list;
  for (const auto& [name, configuration] : codecs) {
    // For every other codec, zarr-python needs a configuration, even an empty one.
    const bool bare = (name == "bytes" || name == "crc32c") && configuration == Json::object();
    list.push_back(bare ? Json::object({{"name", name}}) : extension_to_json(name, configuration));
  }
  return Json::array(std::move(list));
}

CodecSpec fortran_order_codec(std::size_t rank) {
  Json::Array order;
  while (rank > 0) order.emplace_back(--rank);
  return {.name = "transpose", .configuration = Json::object({{"order", Json::array(order)}})};
}

CodecSpec parse_v2_codec(const Json& codec, std::string_view field) {
  const Json* id = codec.find("id");
  if (id == nullptr || id->if_string() == nullptr) refuse_field(field, "a codec with an id", codec);
  CodecSpec spec{.name = std::string(kNumcodecsPrefix) + *id->if_string(), .configuration = codec};
  spec.configuration.erase("id");
  return spec;
}

Json v2_codec_to_json(const CodecSpec& codec) {
  Json::Object members = as_object(codec.configuration, "configuration");
  members.emplace(members.begin(), "id", codec.name.substr(kNumcodecsPrefix.size()));
  return Json::object(std::move(members));
}

}  // namespace blazarr
