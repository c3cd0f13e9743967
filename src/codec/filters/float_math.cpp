#include "codec/filters/float_math.h"

#include <cmath>

namespace blazarr {

FloatMath::FloatMath(const DataType& type)
    : is_float32_(is_float(type) && type.size() == sizeof(float)), narrow_(NarrowFloat::of(type)) {}

template <class Operation>
void FloatMath::apply(std::span<double> values, Operation operation) const {
  if (is_float32_) {
    for (double& value : values) value = operation(static_cast<float>(value));
  } else if (narrow_ != nullptr) {
    for (double& value : values) value = narrow_->to_double(narrow_->from_double(operation(value)));
  } else {
    for (double& value : values) value = operation(value);
  }
}

double FloatMath::nearest(double value) const {
  apply({&value, 1}, [](auto same) { return same; });
  return value;
}

void FloatMath::add(std::span<double> values, double term) const {
  apply(values, [term]<class T>(T value) { return value + static_cast<T>(term); });
}

void FloatMath::subtract(std::span<double> values, double term) const {
  apply(values, [term]<class T>(T value) { return value - static_cast<T>(term); });
}

void FloatMath::multiply(std::span<double> values, double factor) const {
  apply(values, [factor]<class T>(T value) { return value * static_cast<T>(factor); });
}

void FloatMath::divide(std::span<double> values, double divisor) const {
  apply(values, [divisor]<class T>(T value) { return value / static_cast<T>(divisor); });
}

void FloatMath::round_to_integers(std::span<double> values) {
  for (double& value : values) value = std::rint(value);
}

}  // namespace blazarr
