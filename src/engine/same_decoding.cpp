#include "engine/same_decoding.h"

#include "format/same_layout.h"

namespace blazarr {
namespace {

Json names_of(const std::vector<CodecSpec>& codecs) {
  Json::Array names;
  for (const CodecSpec& codec : codecs) names.emplace_back(codec.name);
  return Json::array(std::move(names));
}

// The codecs with their defaults filled in, and without the settings that only affect compression.
Json describe_decoding(const StoredArray& array) {
  const CodecChain& chain = array.chain();
  Json::Array parts = {names_of(array.metadata().codecs),
                       Json::array({chain.axis_order().begin(), chain.axis_order().end()})};
  if (const std::optional<Sharding>& sharding = array.sharding()) {
    parts.insert(parts.end(),
                 {Json::array({sharding->chunk_shape.begin(), sharding->chunk_shape.end()}),
                  names_of(sharding->codecs), codec_list_to_json(sharding->index_codecs),
                  sharding->index_first});
  }
  for (std::size_t stage = 0; stage < chain.stage_count(); ++stage) {
    Json& settings = parts.emplace_back(chain.codec(stage).configuration());
    for (const char* name : {"acceleration", "blocksize", "checksum", "clevel", "level"}) {
      settings.erase(name);
    }
  }
  return Json::array(std::move(parts));
}

}  // namespace

bool same_decoding(const StoredArray& array, const ArrayMetadata& other) {
  const ArrayMetadata& own = array.metadata();
  if (same_layout(own, other)) return true;
  ArrayMetadata but_for_codecs = other;
  but_for_codecs.codecs = own.codecs;
  return same_layout(own, but_for_codecs) && names_of(own.codecs) == names_of(other.codecs) &&
         describe_decoding(array) == describe_decoding(StoredArray(nullptr, "", other));
}

}  // namespace blazarr
