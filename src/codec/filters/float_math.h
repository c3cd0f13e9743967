// Emulates any float type on doubles. A double has more than twice the digits of every smaller
// type, so rounding each result to that type gives exactly what the type itself would.
#pragma once

#include <span>

#include "kernel/convert.h"

namespace blazarr {

class FloatMath {
 public:
  // Integers are computed as float64, as NumPy computes them when they meet a float.
  explicit FloatMath(const DataType& type);

  // Rounds to the nearest value of the type.
  double nearest(double value) const;

  // The values and the operand must be values of the type.
  void add(std::span<double> values, double term) const;
  void subtract(std::span<double> values, double term) const;
  void multiply(std::span<double> values, double factor) const;
  void divide(std::span<double> values, double divisor) const;

  // Ties go to the even number.
  static void round_to_integers(std::span<double> values);

 private:
  template <class Operation>
  void apply(std::span<double> values, Operation operation) const;

  bool is_float32_;
  const NarrowFloat* narrow_;
};

}  // namespace blazarr
