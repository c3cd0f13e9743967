// Reads the fields of metadata. Errors are `MetadataError`s that name the field.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "blazarr/json.h"

namespace blazarr {

// The value's JSON, cut short for a message.
std::string excerpt(const Json& value);

[[noreturn]] void refuse_field(std::string_view field, std::string_view expected,
                               const Json& found);

// Throws `UnsupportedError`.
[[noreturn]] void refuse_unsupported(std::string_view what, std::string_view name);

// Returns null if the field is absent or null.
const Json* optional_field(const Json& object, std::string_view field);
const Json& required_field(const Json& object, std::string_view field);

// The item of a list of one. Any other value is given back.
const Json& unboxed(const Json& value);
const Json& unboxed(Json&&) = delete;
// The finite number that a string spells. Any other value is given back.
Json unquoted(const Json& value);

const std::string& as_string(const Json& value, std::string_view field);
const Json::Array& as_list(const Json& value, std::string_view field);
const Json::Array& as_list_per_axis(const Json& value, std::string_view field, const Shape& shape);
const Json::Object& as_object(const Json& value, std::string_view field);
std::int64_t as_size(const Json& value, std::string_view field, std::int64_t least);
// Throws `LimitError` past `kMaxRank` axes.
Shape as_shape(const Json& value, std::string_view field, std::int64_t least);

Json shape_to_json(std::span<const std::int64_t> shape);

// How v3 spells a codec, type, grid or key encoding: a bare name, or an object that has one.
struct Extension {
  const std::string& name;
  const Json& configuration;  // an object
};

Extension as_extension(const Json& value, std::string_view field);
Json extension_to_json(std::string_view name, Json configuration);

// Refuses a member that is not `known`, unless it says `"must_understand": false`.
void check_known_fields(const Json& object, std::initializer_list<std::string_view> known);

}  // namespace blazarr
