// The NumPy side of reads and writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device_memory.h"

namespace blazarr::python {

// An uninitialized array in C order. A large one reuses the memory of those freed before it.
nb::object new_array(const Shape& shape, const DataType& dtype);

// The array's fill value, with no axes. For a null one, what an absent chunk holds.
nb::object fill_element(const Array& array);

// Where a read puts its values.
class Output {
 public:
  // `out` is None, any writable NumPy, buffer, DLPack or GPU array, or a `Target` that makes one.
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

  bool take_device_array();

  nb::object out_;
  // NumPy's, or what keeps a GPU's memory alive.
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
    // That of the selection, if there is one.
    const Shape* shape = nullptr;
  };

  // `dtype` is that of `array`, whose fill value stands for masked and missing elements.
  Values(nb::handle values, const Array& array, const DataType& dtype, Options options);

  const ConstView& view() const { return view_; }

 private:
  void take_strings();
  // False if the values must be cast. `array_` then holds them, on the host.
  bool take_device_array(const DeviceArray& values, const DataType& dtype, bool copy);

  nb::object array_;
  std::shared_ptr<std::byte> device_copy_;
  ConstView view_;
  std::vector<std::string_view> strings_;
};

}  // namespace blazarr::python
