#include "format/cf_attributes.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "blazarr/convert.h"

namespace blazarr::cf {

Json packing_in(const Json& attributes) {
  Json packing = Json::object();
  for (const std::string_view name : kAll) {
    if (const Json* value = attributes.find(name)) packing.set(name, *value);
  }
  return packing;
}

Json pack_double(const Json& number) {
  const std::string* name = number.if_string();
  const double value =
      (name != nullptr ? Json(Json::Number{*name}) : number).to_double().value_or(0);
  return to_base64(text_of(std::as_bytes(std::span(&value, 1))));
}

Json unpack_double(const Json& text) {
  const auto bytes = text.if_string() != nullptr ? from_base64(*text.if_string()) : std::nullopt;
  if (!bytes || bytes->size() != sizeof(double)) return text;
  return load_le<double>(bytes_of(*bytes).data());
}

}  // namespace blazarr::cf

blazarr::Json blazarr::cf_fill_value(const Json& attribute) { return cf::unpack_double(attribute); }
