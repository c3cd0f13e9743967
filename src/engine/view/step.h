// One step of a view: a cast, with the arithmetic and the masking that go with it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/inline_vector.h"
#include "blazarr/convert.h"
#include "kernel/convert.h"
#include "kernel/elementwise.h"

namespace blazarr {

// Lists the entry of each element of a block, in a table with these strides along the array's axes.
using ListEntries = FunctionRef<void(DimsView strides, std::span<std::int64_t> entries)>;

class ViewStep {
 public:
  // The most elements in a block, and the most bytes in an element.
  static constexpr std::size_t kBlock = kConversionBlock;
  static constexpr std::size_t kMaxItemSize = 16;

  // With options, both types are in native byte order. `shape` is the array's. Throws
  // `UnsupportedError` or `ArgumentError`.
  ViewStep(const DataType& from, const DataType& to, const ConvertOptions& options, DimsView shape);

  const DataType& dtype() const { return to_; }
  // Whether the result depends on the value alone, and not on its place.
  bool is_uniform() const;

  // Converts one block. `list_entries` is not called if the step is uniform.
  void apply(ByteSpan from, std::byte* to, ListEntries list_entries) const;

 private:
  struct Term {
    Operation operation;
    std::vector<double> table;
    Dims strides;
  };

  void add_term(Operation operation, const Coefficient& given, std::string_view name,
                DimsView shape);
  void apply_term(const Term& term, MutableByteSpan values, ListEntries list_entries) const;

  DataType from_;
  DataType to_;
  // The type in which the arithmetic is done, and in which NaN is looked for.
  DataType work_;
  Conversion to_work_;
  Conversion from_work_;
  std::vector<Term> terms_;
  // These become `replacement_`. Markers are of `from_`, and NaN is of `work_`.
  std::vector<BitRange> markers_;
  std::optional<BitRange> nan_;
  std::string replacement_;
};

std::string cast_element(std::string_view element, const DataType& from, const DataType& to);

// A float is given exactly, as a double.
Json element_as_number(std::string_view element, const DataType& dtype);

// The element that `number` is, in a type of integers or floats. A float is rounded. Returns
// nothing if the type has no such value.
std::optional<std::string> number_as_element(const Json& number, const DataType& dtype);

}  // namespace blazarr
