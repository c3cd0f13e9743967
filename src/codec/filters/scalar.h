// Real numbers of any type, held in a wide one: int64, uint64 or double.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "format/fill_value.h"
#include "kernel/convert.h"

namespace blazarr {

using Int128 = __int128_t;

// Calls `visit` with a zero of the wide type for `type`. Throws `MetadataError` if there is none.
template <class Visit>
auto visit_wide(const DataType& type, Visit visit) {
  if (type.kind() == DataType::Kind::kInt) return visit(std::int64_t{});
  if (type.kind() == DataType::Kind::kUint) return visit(std::uint64_t{});
  if (is_float(type)) return visit(double{});
  throw MetadataError("the elements must be integers or floats, not " + type.name());
}

template <class Wide>
Wide widen(std::string_view element, const DataType& type) {
  Wide value{};
  Conversion(type, DataType::of<Wide>())
      .apply(bytes_of(element), reinterpret_cast<std::byte*>(&value));
  return value;
}

// Parses a number that is spelled as a fill value of `type`. A `MetadataError` names `field`.
template <class Wide>
Wide scalar_from_json(const Json& json, const DataType& type, std::string_view field) {
  return widen<Wide>(element_from_json(json, type, field), type);
}

template <class Wide>
Json scalar_to_json(Wide value, const DataType& type) {
  std::string element(type.size(), '\0');
  Conversion(DataType::of<Wide>(), type)
      .apply(std::as_bytes(std::span(&value, 1)), reinterpret_cast<std::byte*>(element.data()));
  return element_to_json(element, type);
}

// The values that an integer type has.
struct IntegerRange {
  explicit IntegerRange(const DataType& type)
      : lowest(type.kind() == DataType::Kind::kInt ? -count(type) / 2 : 0),
        highest(lowest + count(type) - 1) {}

  bool contains(Int128 value) const { return value >= lowest && value <= highest; }

  Int128 lowest;
  Int128 highest;

 private:
  static Int128 count(const DataType& type) { return Int128{1} << (8 * type.size()); }
};

}  // namespace blazarr
