#include "format/array_document.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "format/chunk_grid_json.h"
#include "format/data_type_json.h"
#include "format/dialects.h"
#include "format/fill_value.h"
#include "format/json_fields.h"
#include "format/netcdf.h"
#include "format/object_type.h"

namespace blazarr {
namespace {

char parse_separator(const Json& object, std::string_view field, char fallback) {
  const Json* separator = optional_field(object, field);
  if (separator == nullptr) return fallback;
  if (*separator != Json(".") && *separator != Json("/")) {
    refuse_field(field, R"("." or "/")", *separator);
  }
  return separator->if_string()->front();
}

std::vector<std::optional<std::string>> parse_dimension_names(const Json& document,
                                                              const Shape& shape) {
  std::vector<std::optional<std::string>> names;
  const Json* list = optional_field(document, "dimension_names");
  if (list == nullptr) return names;
  for (const Json& name : as_list_per_axis(*list, "dimension_names", shape)) {
    names.emplace_back();
    if (!name.is_null()) names.back() = as_string(name, "dimension_names");
  }
  return names;
}

void refuse_storage_transformers(const Json& document) {
  constexpr std::string_view kField = "storage_transformers";
  const Json* list = optional_field(document, kField);
  if (list == nullptr || as_list(*list, kField).empty()) return;
  refuse_unsupported("storage transformer", as_extension(list->if_array()->front(), kField).name);
}

void parse_v3(const Json& document, ArrayMetadata& metadata) {
  if (parse_node_type(document) != NodeKind::kArray) {
    refuse_field("node_type", R"("array")", "group");
  }
  check_known_fields(document, {"zarr_format", "node_type", "shape", "data_type", "chunk_grid",
                                "chunk_key_encoding", "fill_value", "codecs", "attributes",
                                "dimension_names", "storage_transformers", kConsolidatedField});
  refuse_storage_transformers(document);
  metadata.dtype = data_type_from_json(required_field(document, "data_type"), 3);
  metadata.grid = parse_chunk_grid(required_field(document, "chunk_grid"), metadata.shape);
  metadata.keys = parse_key_encoding(required_field(document, "chunk_key_encoding"));
  // GDAL writes null for integers that have no "nodata" value.
  if (const Json& fill_value = required_field(document, "fill_value"); !fill_value.is_null()) {
    metadata.fill_value = element_from_json(fill_value, metadata.dtype);
  }
  metadata.codecs = parse_codec_list(required_field(document, "codecs"), "codecs");
  metadata.dimension_names = parse_dimension_names(document, metadata.shape);
}

std::vector<CodecSpec> parse_v2_codecs(const Json& document) {
  std::vector<CodecSpec> codecs;
  if (const Json* filters = optional_field(document, "filters")) {
    for (const Json& filter : as_list(*filters, "filters")) {
      codecs.push_back(parse_v2_codec(filter, "filters"));
    }
  }
  if (const Json* compressor = optional_field(document, "compressor")) {
    codecs.push_back(parse_v2_codec(*compressor, "compressor"));
  }
  return codecs;
}

// What `|O` holds is known only from the codec that serializes it.
DataType parse_v2_type(const Json& dtype, const std::vector<CodecSpec>& codecs) {
  if (dtype != Json("|O")) return data_type_from_json(dtype, 2);
  if (codecs.empty()) throw MetadataError("filters: the dtype '|O' needs an object codec");
  if (find_object_codec(codecs.front())) return DataType::objects(v2_codec_to_json(codecs.front()));
  const std::string id = codecs.front().name.substr(kNumcodecsPrefix.size());
  if (id != "vlen-utf8" && id != "vlen-bytes") refuse_unsupported("object codec", id);
  return DataType::parse(id == "vlen-utf8" ? "string" : "bytes");
}

void parse_v2(const Json& document, ArrayMetadata& metadata) {
  metadata.codecs = parse_v2_codecs(document);
  metadata.dtype = parse_v2_type(required_field(document, "dtype"), metadata.codecs);
  metadata.grid =
      regular_grid(parse_chunk_shape(required_field(document, "chunks"), metadata.shape, "chunks"));
  metadata.keys = {.prefixed = false,
                   .separator = parse_separator(document, "dimension_separator", '.')};
  const std::optional<ObjectCodec> objects = object_codec_of(metadata.dtype);
  const bool holds_any_value = objects == ObjectCodec::kJson || objects == ObjectCodec::kMsgpack;
  const Json* fill_value = optional_field(document, "fill_value");
  // zarr-python 2 gives every array the fill value 0, even one of labels or of arrays.
  if (fill_value != nullptr &&
      (!objects || holds_any_value || fill_value->if_number() == nullptr)) {
    metadata.fill_value = element_from_json(*fill_value, metadata.dtype);
  }
  const Json& order = required_field(document, "order");
  if (order != Json("C") && order != Json("F")) refuse_field("order", R"("C" or "F")", order);
  // json2 and msgpack2 store nested lists along the array's own axes, whatever the order.
  if (order == Json("F") && metadata.shape.size() > 1 && !holds_any_value) {
    metadata.codecs.insert(metadata.codecs.begin(), fortran_order_codec(metadata.shape.size()));
  }
}

void check_sizes(const ArrayMetadata& metadata) {
  const auto item_size = static_cast<std::int64_t>(metadata.dtype.size());
  const Shape edges = max_edges(metadata.grid);
  const auto refuse = [](std::string_view field, const Shape& shape) {
    throw MetadataError(fmt::format("{}: the size of {} overflows", field, format_shape(shape)));
  };
  if (!checked_product(metadata.shape, item_size)) refuse("shape", metadata.shape);
  if (!checked_product(edges, item_size)) {
    refuse(metadata.zarr_format == 2 ? "chunks" : "chunk_shape", edges);
  }
  for (std::size_t axis = 0; axis < edges.size(); ++axis) {
    const AxisGrid& grid = metadata.grid[axis];
    const std::int64_t last = std::max<std::int64_t>(grid.count(metadata.shape[axis]) - 1, 0);
    if (!checked_add(grid.start(last), grid.edge(last))) refuse("shape", metadata.shape);
  }
}

// Copies the document in standard spelling, without its attributes, which may be large.
Json standard_fields(const Json& document, int zarr_format, bool has_netcdf_attribute) {
  Json fields = Json::object();
  for (const Json::Member& member : as_object(document, "metadata")) {
    if (member.first != "attributes") fields.if_object()->push_back(member);
  }
  standardize(fields, zarr_format, has_netcdf_attribute);
  return fields;
}

}  // namespace

ArrayMetadata parse_array_metadata(const NodeDocuments& documents) {
  return parse_array_metadata(documents.document, documents.zarr_format,
                              has_netcdf_attribute(documents.v2_attributes));
}

ArrayMetadata parse_array_metadata(const Json& document, int zarr_format,
                                   bool has_netcdf_attribute) {
  check_zarr_format(document, zarr_format);
  const Json fields = standard_fields(document, zarr_format, has_netcdf_attribute);
  ArrayMetadata metadata;
  metadata.zarr_format = zarr_format;
  metadata.has_netcdf_attribute = has_netcdf_attribute;
  metadata.shape = as_shape(required_field(fields, "shape"), "shape", 0);
  if (zarr_format == 2) {
    parse_v2(fields, metadata);
  } else {
    parse_v3(fields, metadata);
  }
  check_sizes(metadata);
  return metadata;
}

KeyEncoding parse_key_encoding(const Json& encoding) {
  const auto [name, settings] = as_extension(encoding, "chunk_key_encoding");
  if (name != "default" && name != "v2") refuse_unsupported("chunk_key_encoding", name);
  const bool prefixed = name == "default";
  return {.prefixed = prefixed,
          .separator = parse_separator(settings, "separator", prefixed ? '/' : '.')};
}

Json key_encoding_to_json(const KeyEncoding& keys) {
  return extension_to_json(keys.prefixed ? "default" : "v2",
                           Json::object({{"separator", std::string(1, keys.separator)}}));
}

void set_shape(Json& document, int zarr_format, const Shape& shape, const Shape& unit) {
  const ArrayMetadata old = parse_array_metadata(document, zarr_format);
  Json* grid = zarr_format == 3 ? document.find("chunk_grid") : nullptr;
  if (grid != nullptr && unboxed(*grid->find("name")) == Json("rectilinear")) {
    extend_rectilinear_grid(*grid, shape, unit);
  } else {
    // An edge of 0 is valid only while its axis is empty.
    Json& edges = *(grid != nullptr ? grid->find("configuration")->find("chunk_shape")
                                    : document.find("chunks"));
    edges = shape_to_json(max_edges(old.grid));
  }
  document.set("shape", shape_to_json(shape));
}

}  // namespace blazarr
