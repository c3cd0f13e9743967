// One direction of the `cast_value` codec.
#pragma once

#include <memory>

#include "blazarr/data_type.h"
#include "blazarr/json.h"

namespace blazarr {

enum class Rounding : std::uint8_t {
  kNearestEven,
  kTowardsZero,
  kTowardsPositive,
  kTowardsNegative,
  kNearestAway,
};

enum class OutOfRange : std::uint8_t { kClamp, kWrap, kFail };

struct CastRules {
  Rounding rounding = Rounding::kNearestEven;
  OutOfRange out_of_range = OutOfRange::kFail;
};

// Turns integers or floats into another such type by value. Unlike `Conversion`, it changes no
// value unless a rule says how.
class ValueCast {
 public:
  // `scalar_map` is a list of pairs that take precedence over the rules. Throws `MetadataError`.
  static std::unique_ptr<ValueCast> make(const DataType& from, const DataType& to, CastRules rules,
                                         const Json::Array& scalar_map);
  virtual ~ValueCast() = default;

  // Throws `ArgumentError` for a value that no rule covers.
  virtual void apply(ByteSpan from, std::byte* to) const = 0;

  // In the strict spelling.
  virtual Json scalar_map() const = 0;
};

}  // namespace blazarr
