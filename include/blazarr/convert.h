// How a view converts an array's values while they are read. See `Array::astype`.
//
//     blazarr::Array kelvin = array.astype(DataType::of<float>(), {.scale = 0.01, .mask =
//     {-32768}});
#pragma once

#include <optional>
#include <vector>

#include "blazarr/json.h"

namespace blazarr {

/// One number, or an array of them in C order that broadcasts against the array's shape.
struct Coefficient {
  // NOLINTNEXTLINE(google-explicit-constructor): so that `.scale = 0.01` reads well
  Coefficient(double value) : values{value} {}
  Coefficient(std::vector<double> list, Shape lengths)
      : values(std::move(list)), shape(std::move(lengths)) {}

  std::vector<double> values;
  Shape shape;
};

/// A value becomes `stored * scale + offset`. That is worked out in float32 if float32 holds every
/// stored value and the result is no wider a float, and else in float64.
struct ConvertOptions {
  std::optional<Coefficient> scale = {};
  std::optional<Coefficient> offset = {};
  /// Stored numbers that stand for no value. They need a float result, or `masked`.
  std::vector<Json> mask = {};
  /// The number that those and NaN become. If it is null, they become NaN.
  Json masked = {};
};

struct DecodeOptions {
  /// As in `ConvertOptions`.
  Json masked = {};
  /// Whether the array's fill value takes the place of `_FillValue`. By default it does in
  /// format 2.
  std::optional<bool> fill_value_masks = {};
};

/// The number that the attribute `_FillValue` of floats stands for, since xarray stores it as
/// base64. Any other spelling is returned as it is.
BLAZARR_API Json cf_fill_value(const Json& attribute);

}  // namespace blazarr
