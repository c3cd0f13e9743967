#include "codec/filters/round_trip.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "format/fill_value.h"
#include "kernel/convert.h"

namespace blazarr {
namespace {

// A complex number is compared as its two parts.
class Comparison {
 public:
  Comparison(const DataType& type, ByteSpan values, ByteSpan restored, IsPadding is_padding)
      : type_(type), values_(values), restored_(restored), is_padding_(is_padding) {}

  std::optional<std::size_t> exact() const {
    if (std::memcmp(values_.data(), restored_.data(), values_.size()) == 0) return {};
    for (std::size_t at = 0; at < values_.size(); at += type_.size()) {
      if (std::memcmp(&values_[at], &restored_[at], type_.size()) != 0 && !is_padding_(at)) {
        return at;
      }
    }
    return {};
  }

  std::optional<std::size_t> within_tolerance(const Tolerance& tolerance) const {
    return find([&](std::size_t at, double value, double back) {
      const double most = tolerance.absolute + tolerance.relative * std::abs(value);
      return !is_kept(value, back, std::abs(back - value), most) && !is_padding_(at);
    });
  }

  std::optional<std::size_t> within_tolerance_per_step(const Tolerance& tolerance) const {
    // A fill value far from the data costs the next element precision. This limits that error.
    const double most_after_padding = largest_magnitude() / 16;
    struct Previous {
      double magnitude = 0;
      double error = 0;
      double skipped = 0;
    };
    std::array<Previous, 2> parts;
    const std::size_t part_size = part_type(type_).size();
    return find([&](std::size_t at, double value, double back) {
      Previous& previous = parts.at(at % type_.size() / part_size);
      if (is_padding_(at)) {
        ++previous.skipped;
        return false;
      }
      const double magnitude = std::max(std::abs(value), std::abs(back));
      const double most = tolerance.absolute * (1 + previous.skipped) +
                          tolerance.relative * (magnitude + previous.magnitude) +
                          (previous.skipped > 0 ? most_after_padding : 0);
      const double added = std::abs(back - value - previous.error);
      previous = {.magnitude = magnitude, .error = back - value};
      return !is_kept(value, back, added, most);
    });
  }

 private:
  static bool is_kept(double value, double back, double error, double most) {
    if (std::isfinite(value) && std::isfinite(back)) return error <= most;
    return value == back || (std::isnan(value) && std::isnan(back));
  }

  double largest_magnitude() const {
    double largest = 0;
    find([&](std::size_t at, double value, double /*back*/) {
      if (std::abs(value) > largest && std::isfinite(value) && !is_padding_(at)) {
        largest = std::abs(value);
      }
      return false;
    });
    return largest;
  }

  // The first element with a part for which `test(offset, value, restored)` holds.
  template <class Test>
  std::optional<std::size_t> find(Test test) const {
    const DataType part = part_type(type_);
    const Conversion widen(part, DataType::of<double>());
    std::array<double, kConversionBlock> value{};
    std::array<double, kConversionBlock> back{};
    for (std::size_t start = 0; start < values_.size(); start += kConversionBlock * part.size()) {
      const std::size_t size = std::min(kConversionBlock * part.size(), values_.size() - start);
      widen.apply(values_.subspan(start, size), reinterpret_cast<std::byte*>(value.data()));
      widen.apply(restored_.subspan(start, size), reinterpret_cast<std::byte*>(back.data()));
      for (std::size_t i = 0, at = start; at < start + size; ++i, at += part.size()) {
        if (test(at, value[i], back[i])) return at - at % type_.size();
      }
    }
    return {};
  }

  const DataType& type_;
  ByteSpan values_;
  ByteSpan restored_;
  IsPadding is_padding_;
};

}  // namespace

Tolerance Tolerance::of_rounding(const DataType& type) {
  const DataType part = part_type(type);
  if (!is_float(part)) return {};
  const FloatLimits limits = FloatLimits::of(part);
  return {.absolute = std::ldexp(1.0, limits.least_exponent),
          .relative = std::ldexp(2.0, -limits.mantissa_bits)};
}

std::optional<std::size_t> find_lost_element(const DataType& type, const Tolerance& tolerance,
                                             ByteSpan values, ByteSpan restored,
                                             IsPadding is_padding) {
  if (values.empty()) return {};
  const Comparison comparison(type, values, restored, is_padding);
  if (!is_float(part_type(type)) && tolerance.absolute == 0 && tolerance.relative == 0) {
    return comparison.exact();
  }
  return tolerance.accumulates ? comparison.within_tolerance_per_step(tolerance)
                               : comparison.within_tolerance(tolerance);
}

}  // namespace blazarr
