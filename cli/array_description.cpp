#include "array_description.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "blazarr/errors.h"

namespace blazarr::cli {
namespace {

const Json kNull;

const Json& member(const Json& object, std::string_view name) {
  const Json* found = object.find(name);
  return found != nullptr ? *found : kNull;
}

Json::Array items(const Json& list) {
  return list.if_array() != nullptr ? *list.if_array() : Json::Array();
}

std::string as_word(const Json& value) {
  return value.if_string() != nullptr ? *value.if_string() : value.dump();
}

Json codec(Json name, const Json& settings) {
  return Json::object({{"name", std::move(name)},
                       {"configuration", settings.is_null() ? Json::object() : settings}});
}

// The settings of the sharding codec, or null.
const Json& sharding_in(const Json& metadata) {
  const Json::Array* codecs = member(metadata, "codecs").if_array();
  const bool is_sharded = member(metadata, "zarr_format") != Json(2) && codecs != nullptr &&
                          codecs->size() == 1 &&
                          member(codecs->front(), "name") == Json("sharding_indexed");
  return is_sharded ? member(codecs->front(), "configuration") : kNull;
}

std::string describe_codec(const Json& codec) {
  std::string text = as_word(member(codec, "name"));
  if (text.starts_with("numcodecs.")) text.erase(0, text.find('.') + 1);
  const Json& settings = member(codec, "configuration");
  if (text == "bytes") return member(settings, "endian") == Json("big") ? "big-endian" : "";
  for (const std::string_view name : {"cname", "level", "clevel", "preset", "keepbits"}) {
    if (!member(settings, name).is_null()) text += ':' + as_word(member(settings, name));
  }
  const Json& shuffle = member(settings, "shuffle");
  if (shuffle == Json(1) || shuffle == Json("shuffle")) text += ":shuffle";
  if (shuffle == Json(2) || shuffle == Json("bitshuffle")) text += ":bitshuffle";
  if (member(settings, "checksum") == Json(true)) text += " with checksum";
  return text;
}

}  // namespace

std::int64_t product(const Shape& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), std::int64_t{1}, std::multiplies());
}

Shape count_cells(const Shape& shape, const Shape& cell) {
  Shape counts = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 0) counts[axis] = (shape[axis] - 1) / cell[axis] + 1;
  }
  return counts;
}

Grid grid_of(const Array& array) {
  const Json metadata = array.metadata();
  Grid grid;
  grid.is_sharded = !sharding_in(metadata).is_null();
  try {
    grid.objects = grid.is_sharded ? array.shards().value_or(Shape()) : array.chunks();
    grid.counts = count_cells(array.shape(), grid.objects);
  } catch (const UnsupportedError&) {
    grid.is_regular = false;
    for (const Shape& sizes : array.write_chunk_sizes()) {
      grid.objects.push_back(sizes.empty() ? 1 : std::ranges::max(sizes));
      grid.counts.push_back(std::ssize(sizes));
    }
  }
  grid.chunks = grid.is_sharded ? array.chunks() : grid.objects;
  return grid;
}

std::vector<std::string> dimensions_of(const Array& array) {
  std::vector<std::string> names;
  for (const auto& name : array.dimension_names()) names.push_back(name.value_or(""));
  if (!names.empty()) return names;
  for (const Json& name : items(member(array.attributes(), "_ARRAY_DIMENSIONS"))) {
    names.push_back(name.is_null() ? "" : as_word(name));
  }
  if (names.size() != array.shape().size()) names.clear();
  return names;
}

Json::Array codecs_of(const Array& array) {
  const Json metadata = array.metadata();
  Json::Array codecs;
  if (array.zarr_format() == 3) {
    const Json& sharding = sharding_in(metadata);
    for (const Json& item : items(member(sharding.is_null() ? metadata : sharding, "codecs"))) {
      const Json& name = item.if_string() != nullptr ? item : member(item, "name");
      codecs.push_back(codec(name, member(item, "configuration")));
    }
    return codecs;
  }
  Json::Array all = items(member(metadata, "filters"));
  if (!member(metadata, "compressor").is_null()) all.push_back(member(metadata, "compressor"));
  for (Json& item : all) {
    const Json name = member(item, "id");
    item.erase("id");
    codecs.push_back(codec(name, item));
  }
  return codecs;
}

std::string describe_codecs(const Array& array) {
  std::string text = member(array.metadata(), "order") == Json("F") ? "order F" : "";
  for (const Json& item : codecs_of(array)) {
    const std::string word = describe_codec(item);
    if (!word.empty()) text += (text.empty() ? "" : ", ") + word;
  }
  return text.empty() ? "uncompressed" : text;
}

}  // namespace blazarr::cli
