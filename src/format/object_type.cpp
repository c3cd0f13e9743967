#include "format/object_type.h"

#include <algorithm>
#include <array>

#include "base/msgpack.h"
#include "base/text.h"
#include "format/data_type_json.h"
#include "format/fill_value.h"
#include "format/json_fields.h"

namespace blazarr {
namespace {

// In the order of `ObjectCodec`.
constexpr std::array<std::string_view, 4> kNames = {"numcodecs.json2", "numcodecs.msgpack2",
                                                    "numcodecs.vlen-array", "numcodecs.categorize"};

}  // namespace

std::optional<ObjectCodec> find_object_codec(const CodecSpec& codec) {
  const auto* found = std::ranges::find(kNames, codec.name);
  if (found == kNames.end()) return {};
  return static_cast<ObjectCodec>(found - kNames.begin());
}

std::optional<ObjectCodec> object_codec_of(const DataType& dtype) {
  const Json* id = dtype.object_codec().find("id");
  if (id == nullptr) return {};
  return find_object_codec({.name = std::string(kNumcodecsPrefix) + as_string(*id, "id")});
}

DataType array_item_type(const DataType& dtype) {
  const Json& name = required_field(dtype.object_codec(), "dtype");
  DataType type = data_type_from_json(name, 2);
  if (type.has_variable_size()) refuse_field("dtype", "a type of fixed size", name);
  return type;
}

std::optional<std::string> object_from_json(const Json& json, const DataType& dtype) {
  const std::optional<ObjectCodec> codec = object_codec_of(dtype);
  if (codec == ObjectCodec::kJson) return json.dump_ascii();
  if (codec == ObjectCodec::kMsgpack) return msgpack::from_json(json);
  if (codec == ObjectCodec::kCategorize) {
    const std::string* text = json.if_string();
    return text != nullptr && is_valid_utf8(*text) ? std::optional(*text) : std::nullopt;
  }
  if (json.if_array() == nullptr) return {};
  const DataType type = array_item_type(dtype);
  std::string element;
  for (const Json& item : *json.if_array()) element += element_from_json(item, type);
  return element;
}

Json object_to_json(std::string_view element, const DataType& dtype) {
  const std::optional<ObjectCodec> codec = object_codec_of(dtype);
  if (codec == ObjectCodec::kCategorize) return element;
  if (codec == ObjectCodec::kArray) {
    const DataType type = array_item_type(dtype);
    Json::Array items;
    for (; element.size() >= type.size(); element.remove_prefix(type.size())) {
      items.push_back(element_to_json(element.substr(0, type.size()), type, 2));
    }
    return Json::array(std::move(items));
  }
  if (element.empty()) return {};
  if (codec == ObjectCodec::kJson) return Json::parse(element);
  return msgpack::to_json(element).value_or(printable(element));
}

}  // namespace blazarr
