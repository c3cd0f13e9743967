// The framing of every codec. The header is JSON with a codec's `name` and `configuration`, and the
// `dtype` and `count` of the elements; the body is what the codec decodes.
#include "body_mutator.h"
#include "codec/codec_settings.h"
#include "codec/registry.h"

namespace blazarr::fuzz {

void run(std::string_view input) {
  const Parts parts(input);
  const Json header = Json::parse(parts.header);
  const CodecSettings fields({.decoded = {}, .configuration = header});
  const DataType dtype = DataType::parse(fields.text("dtype"));
  const ChunkFormat decoded = ChunkFormat::array(
      dtype, {fields.integer("count", 1, kMaxChunkBytes)}, std::string(dtype.size(), '\0'));
  const std::optional<CodecDefinition> definition = find_codec(fields.text("name"));
  if (!definition) return;
  const std::unique_ptr<Codec> codec =
      definition->make({.decoded = decoded, .configuration = fields.require("configuration")});
  decode_whole_and_by_range(*codec, decoded, parts.body);
}

}  // namespace blazarr::fuzz
