#include "node/create/new_array.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "engine/stored_array.h"
#include "format/array_document.h"
#include "format/chunk_grid_json.h"
#include "format/data_type_json.h"
#include "format/fill_value.h"
#include "format/json_fields.h"
#include "format/object_type.h"
#include "node/dimension_names.h"

namespace blazarr {
namespace {

using Codecs = std::vector<CodecSpec>;

Shape checked_edges(const Shape& edges, const ArrayOptions& options, std::string_view field) {
  return parse_chunk_shape(shape_to_json(edges), options.shape, field);
}

// The least divisor of `whole` that is at least `edge`, or near enough.
std::int64_t fit_edge(std::int64_t edge, std::int64_t whole) {
  constexpr std::int64_t kMaxParts = 1 << 20;
  std::int64_t parts = std::clamp<std::int64_t>(whole / edge, 1, kMaxParts);
  while (whole % parts != 0) --parts;
  return whole / parts;
}

Shape chunk_shape(const ArrayOptions& options) {
  if (options.chunks) return checked_edges(*options.chunks, options, "chunks");
  const std::size_t item_size = options.dtype.has_variable_size() ? 1 : options.dtype.size();
  if (!options.shards) return guess_chunks(options.shape, item_size, 64 * kMiB);
  Shape chunks = guess_chunks(options.shape, item_size, kMiB);
  std::ranges::transform(chunks, checked_edges(*options.shards, options, "shards"), chunks.begin(),
                         fit_edge);
  return chunks;
}

Json fill_value_json(const ArrayOptions& options, int zarr_format) {
  const bool is_null = options.fill_value && options.fill_value->is_null();
  if (is_null && zarr_format == 2) return {};
  const std::string element = options.fill_value && !is_null
                                  ? element_from_json(*options.fill_value, options.dtype)
                                  : default_element(options.dtype);
  return element_to_json(element, options.dtype, zarr_format);
}

KeyEncoding key_encoding(const ArrayOptions& options, int zarr_format) {
  const Json& given = options.chunk_key_encoding;
  if (given.is_null()) return parse_key_encoding(zarr_format == 2 ? "v2" : "default");
  // zarr-python also takes the separator beside the name.
  if (const Json* separator = given.find("separator")) {
    return parse_key_encoding(extension_to_json(as_string(required_field(given, "name"), "name"),
                                                Json::object({{"separator", *separator}})));
  }
  return parse_key_encoding(given);
}

void add_codecs(Codecs& codecs, const std::vector<Json>& given, const ArrayOptions& options,
                int zarr_format) {
  for (const Json& codec : given)
    codecs.push_back(translate_codec(codec, zarr_format, options.dtype));
}

std::vector<Json> compressors_of(const ArrayOptions& options) {
  // On measured numbers, level 2 packs almost as tightly as libzstd's default of 3, and is much
  // faster.
  if (!options.compressors) {
    return {Json::parse(R"({"name": "zstd", "configuration": {"level": 2, "checksum": true}})")};
  }
  if (*options.compressors != std::vector<Json>{"fast"}) return *options.compressors;
  return {
      Json::parse(
          R"({"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "shuffle"}})"),
      "crc32c"};
}

CodecSpec little_endian_bytes() {
  return {.name = "bytes", .configuration = Json::object({{"endian", "little"}})};
}

CodecSpec serializer_of(const ArrayOptions& options, int zarr_format) {
  const DataType& dtype = options.dtype;
  if (!options.serializer.is_null()) return translate_codec(options.serializer, zarr_format, dtype);
  if (!dtype.has_variable_size()) return little_endian_bytes();
  if (dtype.kind() == DataType::Kind::kObject) return parse_v2_codec(dtype.object_codec(), "dtype");
  return translate_codec(dtype.kind() == DataType::Kind::kString ? "vlen-utf8" : "vlen-bytes",
                         zarr_format, dtype);
}

CodecSpec sharding_codec(const Codecs& inner, const ArrayOptions& options) {
  const Codecs index_codecs = {little_endian_bytes(), {.name = "crc32c"}};
  return {.name = "sharding_indexed",
          .configuration = Json::object({
              {"chunk_shape", shape_to_json(chunk_shape(options))},
              {"codecs", codec_list_to_json(inner)},
              {"index_codecs", codec_list_to_json(index_codecs)},
              {"index_location", options.index_first ? "start" : "end"},
          })};
}

Codecs v3_codecs(const ArrayOptions& options) {
  Codecs codecs;
  if (options.fortran_order && options.shape.size() > 1) {
    codecs.push_back(fortran_order_codec(options.shape.size()));
  }
  add_codecs(codecs, options.filters, options, 3);
  codecs.push_back(serializer_of(options, 3));
  add_codecs(codecs, compressors_of(options), options, 3);
  const bool sharded = options.shards || (options.chunks && !options.chunk_grid.is_null());
  return sharded ? Codecs{sharding_codec(codecs, options)} : codecs;
}

Json v3_grid(const ArrayOptions& options) {
  if (options.chunk_grid.is_null()) {
    return regular_grid_to_json(options.shards ? checked_edges(*options.shards, options, "shards")
                                               : chunk_shape(options));
  }
  if (options.shards) throw ArgumentError("give shards or chunk_grid, not both");
  const ChunkGrid grid = parse_chunk_grid(options.chunk_grid, options.shape);
  const bool regular = as_extension(options.chunk_grid, "chunk_grid").name == "regular";
  return regular ? regular_grid_to_json(max_edges(grid)) : options.chunk_grid;
}

Json v3_document(const ArrayOptions& options) {
  Json document = Json::object({
      {"zarr_format", 3},
      {"node_type", "array"},
      {"shape", shape_to_json(options.shape)},
      {"data_type", data_type_to_json(options.dtype, 3)},
      {"chunk_grid", v3_grid(options)},
      {"chunk_key_encoding", key_encoding_to_json(key_encoding(options, 3))},
      {"fill_value", fill_value_json(options, 3)},
      {"codecs", codec_list_to_json(v3_codecs(options))},
  });
  if (!options.dimension_names.empty()) {
    document.set("dimension_names", dimension_names_to_json(options.dimension_names));
  }
  document.set("codecs", codec_list_to_json(complete_codecs(parse_array_metadata(document, 3))));
  return document;
}

void refuse_v3_options(const ArrayOptions& options) {
  const auto refuse_if = [](bool given, std::string_view option) {
    if (given) throw ArgumentError(fmt::format("{} cannot be used with Zarr format 2", option));
  };
  refuse_if(options.shards.has_value(), "shards");
  refuse_if(!options.chunk_grid.is_null(), "chunk_grid");
  if (!options.dimension_names.empty()) {
    throw ArgumentError(
        "dimension_names cannot be used with Zarr format 2: list them in the attribute "
        "_ARRAY_DIMENSIONS, as xarray does");
  }
  refuse_if(!options.serializer.is_null() && !options.dtype.has_variable_size(), "serializer");
}

Codecs v2_codecs(const ArrayOptions& options) {
  Codecs codecs;
  add_codecs(codecs, options.filters, options, 2);
  add_codecs(codecs, compressors_of(options), options, 2);
  if (options.dtype.has_variable_size()) {
    const CodecSpec serializer = serializer_of(options, 2);
    if (codecs.empty() || codecs.front().name != serializer.name) {
      codecs.insert(codecs.begin(), serializer);
    }
  }
  return codecs;
}

// v2 has a field for only one compressor. Any others are stored as its last filters.
void set_v2_codecs(Json& document, const Codecs& codecs, bool compressed) {
  Json::Array filters;
  for (const CodecSpec& codec : codecs) {
    // The transpose for Fortran order has its own field.
    if (codec.name.starts_with(kNumcodecsPrefix)) filters.push_back(v2_codec_to_json(codec));
  }
  document.set("compressor", compressed ? filters.back() : Json());
  if (compressed) filters.pop_back();
  document.set("filters", filters.empty() ? Json() : Json::array(filters));
}

Json v2_document(ArrayOptions options) {
  refuse_v3_options(options);
  // As in zarr-python 2, an object codec as the first filter says what the elements are.
  if (options.dtype.has_variable_size() && !options.filters.empty()) {
    const CodecSpec first = translate_codec(options.filters.front(), 2, options.dtype);
    if (find_object_codec(first)) options.dtype = DataType::objects(v2_codec_to_json(first));
  }
  Json document = Json::object({
      {"zarr_format", 2},
      {"shape", shape_to_json(options.shape)},
      {"chunks", shape_to_json(chunk_shape(options))},
      {"dtype", data_type_to_json(options.dtype, 2)},
      {"fill_value", fill_value_json(options, 2)},
      {"order", options.fortran_order ? "F" : "C"},
      {"dimension_separator", std::string(1, key_encoding(options, 2).separator)},
  });
  const bool compressed = !compressors_of(options).empty();
  set_v2_codecs(document, v2_codecs(options), compressed);
  set_v2_codecs(document, complete_codecs(parse_array_metadata(document, 2)), compressed);
  return document;
}

}  // namespace

Json new_array_document(const ArrayOptions& options, int zarr_format) {
  as_shape(shape_to_json(options.shape), "shape", 0);
  // `DataType`'s constructor takes any size. The round trip throws for a type that Zarr lacks.
  if (!options.dtype.has_variable_size()) {
    data_type_from_json(data_type_to_json(options.dtype, zarr_format), zarr_format);
  }
  return zarr_format == 2 ? v2_document(options) : v3_document(options);
}

}  // namespace blazarr
