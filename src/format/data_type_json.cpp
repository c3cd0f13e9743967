#include "format/data_type_json.h"

#include <fmt/format.h>

#include "blazarr/errors.h"
#include "format/json_fields.h"

namespace blazarr {
namespace {

using enum DataType::Kind;

DataType v2_type(const Json& json) {
  if (const std::string* name = json.if_string()) return DataType::parse(*name);
  if (json.if_array() == nullptr) refuse_field("dtype", "a string or a list of fields", json);
  std::vector<DataType::Field> fields;
  for (const Json& field : *json.if_array()) {
    const Json::Array* parts = field.if_array();
    if (parts == nullptr || parts->size() < 2 || parts->size() > 3) {
      refuse_field("dtype", "a field's name and type", field);
    }
    fields.push_back({.name = as_string((*parts)[0], "dtype"), .type = v2_type((*parts)[1])});
    if (parts->size() == 3) fields.back().shape = as_shape((*parts)[2], "dtype", 1);
  }
  return DataType::structure(std::move(fields));
}

Json v2_json(const DataType& dtype) {
  if (dtype.kind() == kNarrowFloat && dtype.byte_order() == std::endian::big) {
    throw UnsupportedError(fmt::format("format 2 has no big-endian {}", dtype.name()));
  }
  if (dtype.kind() != kStruct) return numpy_type_string(dtype);
  Json::Array fields;
  for (const auto& [name, type, shape] : dtype.fields()) {
    Json::Array parts = {name, v2_json(type)};
    if (!shape.empty()) parts.push_back(shape_to_json(shape));
    fields.push_back(Json::array(std::move(parts)));
  }
  return Json::array(std::move(fields));
}

DataType v3_type(const Json& json);

// A field is a pair in the older `structured` type, and an object in `struct`.
DataType::Field v3_field(const Json& field) {
  if (const Json::Array* pair = field.if_array(); pair != nullptr && pair->size() == 2) {
    return {.name = as_string((*pair)[0], "data_type"), .type = v3_type((*pair)[1])};
  }
  if (field.if_object() == nullptr) refuse_field("data_type", "a field's name and type", field);
  return {.name = as_string(required_field(field, "name"), "data_type"),
          .type = v3_type(required_field(field, "data_type"))};
}

DataType v3_sized_type(char letter, const Json& settings) {
  const std::int64_t unit = letter == 'U' ? 4 : 1;
  const Json& length = required_field(settings, "length_bytes");
  const std::int64_t bytes = as_size(length, "length_bytes", 0);
  if (bytes % unit != 0) refuse_field("length_bytes", "a multiple of 4", length);
  return DataType::parse(fmt::format("{}{}", letter, bytes / unit));
}

DataType v3_time_type(char letter, const Json& settings) {
  const Json* scale = optional_field(settings, "scale_factor");
  return DataType::parse(fmt::format("{}8[{}{}]", letter,
                                     scale != nullptr ? as_size(*scale, "scale_factor", 1) : 1,
                                     as_string(required_field(settings, "unit"), "unit")));
}

DataType v3_type(const Json& json) {
  const auto [name, settings] = as_extension(json, "data_type");
  if (name == "null_terminated_bytes") return v3_sized_type('S', settings);
  if (name == "fixed_length_utf32") return v3_sized_type('U', settings);
  if (name == "raw_bytes") return v3_sized_type('V', settings);
  if (name == "numpy.datetime64") return v3_time_type('M', settings);
  if (name == "numpy.timedelta64") return v3_time_type('m', settings);
  if (name == "struct" || name == "structured") {
    std::vector<DataType::Field> fields;
    for (const Json& field : as_list(required_field(settings, "fields"), "fields")) {
      fields.push_back(v3_field(field));
    }
    return DataType::structure(std::move(fields));
  }
  DataType dtype = DataType::parse(name);
  // In v3, only the `bytes` codec can give a byte order.
  if (dtype.byte_order() == std::endian::big) refuse_field("data_type", "no byte order", json);
  return dtype;
}

Json v3_json(const DataType& dtype);

Json v3_struct_json(const DataType& dtype) {
  Json::Array fields;
  for (const auto& [name, type, shape] : dtype.fields()) {
    if (!shape.empty() || name.empty()) {
      throw UnsupportedError(fmt::format(
          "the field '{}' is an array or has no name, which only format 2 can store", name));
    }
    fields.push_back(Json::object({{"name", name}, {"data_type", v3_json(type)}}));
  }
  return extension_to_json("struct", Json::object({{"fields", Json::array(std::move(fields))}}));
}

// Where a type has several names, this writes the one that zarr-python reads.
Json v3_json(const DataType& dtype) {
  const auto sized = [&](std::string_view name) {
    return extension_to_json(name, Json::object({{"length_bytes", dtype.size()}}));
  };
  const auto timed = [&](std::string_view name) {
    return extension_to_json(
        name, Json::object({{"unit", dtype.time_unit()}, {"scale_factor", dtype.time_scale()}}));
  };
  switch (dtype.kind()) {
    case kFixedBytes:
      return sized("null_terminated_bytes");
    case kFixedUtf32:
      return sized("fixed_length_utf32");
    case kRaw:
      return sized("raw_bytes");
    case kDatetime:
      return timed("numpy.datetime64");
    case kTimedelta:
      return timed("numpy.timedelta64");
    case kBytes:
      return "variable_length_bytes";
    case kObject:
      throw UnsupportedError(fmt::format("only format 2 can store {}", dtype.name()));
    case kStruct:
      return v3_struct_json(dtype);
    default:
      return dtype.with_byte_order(std::endian::native).name();
  }
}

}  // namespace

DataType data_type_from_json(const Json& json, int zarr_format) {
  return zarr_format == 2 ? v2_type(json) : v3_type(json);
}

Json data_type_to_json(const DataType& dtype, int zarr_format) {
  return zarr_format == 2 ? v2_json(dtype) : v3_json(dtype);
}

DataType DataType::from_json(const Json& data_type) { return data_type_from_json(data_type, 3); }

}  // namespace blazarr
