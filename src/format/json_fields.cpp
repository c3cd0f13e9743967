#include "format/json_fields.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "blazarr/errors.h"

namespace blazarr {

std::string excerpt(const Json& value) {
  constexpr std::size_t kLongest = 80;
  const std::string text = value.dump();
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

void refuse_field(std::string_view field, std::string_view expected, const Json& found) {
  throw MetadataError(fmt::format("{}: expected {}, found {}", field, expected, excerpt(found)));
}

void refuse_unsupported(std::string_view what, std::string_view name) {
  throw UnsupportedError(fmt::format("the {} '{}' is not supported", what, name.substr(0, 80)));
}

const Json* optional_field(const Json& object, std::string_view field) {
  const Json* value = object.find(field);
  return value == nullptr || value->is_null() ? nullptr : value;
}

const Json& required_field(const Json& object, std::string_view field) {
  const Json* value = object.find(field);
  if (value == nullptr) throw MetadataError(fmt::format("{}: this field is missing", field));
  return *value;
}

const Json& unboxed(const Json& value) {
  const Json::Array* items = value.if_array();
  return items != nullptr && items->size() == 1 ? items->front() : value;
}

Json unquoted(const Json& value) {
  const std::string* text = value.if_string();
  if (text == nullptr || text->find_first_not_of("0123456789+-.eE") != std::string::npos) {
    return value;
  }
  try {
    return Json::parse(*text);
  } catch (const MetadataError&) {
    return value;
  }
}

const std::string& as_string(const Json& value, std::string_view field) {
  if (value.if_string() == nullptr) refuse_field(field, "a string", value);
  return *value.if_string();
}

const Json::Array& as_list(const Json& value, std::string_view field) {
  if (value.if_array() == nullptr) refuse_field(field, "a list", value);
  return *value.if_array();
}

const Json::Array& as_list_per_axis(const Json& value, std::string_view field, const Shape& shape) {
  if (as_list(value, field).size() != shape.size()) {
    refuse_field(field, fmt::format("one item for each axis of the shape {}", format_shape(shape)),
                 value);
  }
  return *value.if_array();
}

const Json::Object& as_object(const Json& value, std::string_view field) {
  if (value.if_object() == nullptr) refuse_field(field, "an object", value);
  return *value.if_object();
}

std::int64_t as_size(const Json& value, std::string_view field, std::int64_t least) {
  const std::optional<std::int64_t> size = unquoted(value).to_int();
  if (!size || *size < least) {
    refuse_field(field, fmt::format("an integer from {} to 2^63 - 1", least), value);
  }
  return *size;
}

Shape as_shape(const Json& value, std::string_view field, std::int64_t least) {
  const Json::Array& sizes = as_list(value, field);
  if (sizes.size() > kMaxRank) {
    throw LimitError(fmt::format("{}: a rank of {} is past the limit of {} axes", field,
                                 sizes.size(), kMaxRank));
  }
  Shape shape;
  for (const Json& size : sizes) shape.push_back(as_size(size, field, least));
  return shape;
}

Json shape_to_json(std::span<const std::int64_t> shape) {
  return Json::array({shape.begin(), shape.end()});
}

Extension as_extension(const Json& value, std::string_view field) {
  // Never destroyed: a static object's destructor may open an array.
  static const Json& no_settings = *new Json(Json::object());
  if (const std::string* name = value.if_string()) return {*name, no_settings};
  const Json* name = value.find("name");
  const Json* settings = optional_field(value, "configuration");
  if (name == nullptr || name->if_string() == nullptr ||
      (settings != nullptr && settings->if_object() == nullptr)) {
    refuse_field(field, "a name, or an object with a name and a configuration", value);
  }
  check_known_fields(value, {"name", "configuration", "must_understand"});
  return {*name->if_string(), settings != nullptr ? *settings : no_settings};
}

Json extension_to_json(std::string_view name, Json configuration) {
  return Json::object({{"name", name}, {"configuration", std::move(configuration)}});
}

void check_known_fields(const Json& object, std::initializer_list<std::string_view> known) {
  for (const auto& [field, value] : as_object(object, "metadata")) {
    if (std::ranges::find(known, field) != known.end()) continue;
    const Json* must_understand = value.find("must_understand");
    if (must_understand != nullptr && *must_understand == Json(false)) continue;
    throw MetadataError(fmt::format(
        R"(the field {} is unknown, and does not say "must_understand": false)", excerpt(field)));
  }
}

}  // namespace blazarr
