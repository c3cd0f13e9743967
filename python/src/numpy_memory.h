// The NumPy side of reads and writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "binding.h"

namespace blazarr::python {

// An uninitialized array in C order. A large one reuses the memory of those freed before it.
nb::object new_array(const Shape& shape, const DataType& dtype);

// Where a read puts its values.
class Output {
 public:
  // `out` is None, or any writable NumPy, buffer or DLPack array.
  Output(const Shape& shape, const DataType& dtype, nb::handle out, bool gives_scalar);

  const View& view() const { return view_; }
  StringPool* strings() const { return strings_ ? &strings_->pool : nullptr; }

  // Once the read has succeeded: what it returns.
  nb::object finish();

 private:
  struct Strings {
    StringPool pool;
    std::vector<std::string_view> views;
  };

  nb::object out_;
  nb::object array_;
  bool gives_scalar_;
  View view_;
  std::unique_ptr<Strings> strings_;
};

// Values to write, cast as NumPy assignment casts them.
class Values {
 public:
  struct Options {
    // So that later changes to `values` do not show.
    bool copy = false;
    // The key is all integers, where NumPy takes no sequence.
    bool one_element = false;
  };

  Values(nb::handle values, const DataType& dtype, Options options);

  const ConstView& view() const { return view_; }

 private:
  void take_strings();

  nb::object array_;
  ConstView view_;
  std::vector<std::string_view> strings_;
};

}  // namespace blazarr::python
