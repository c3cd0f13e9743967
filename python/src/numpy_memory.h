// The NumPy side of reads and writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device_memory.h"

namespace blazarr::python {

// An uninitialized array in C order. A large one reuses the memory of those freed before it.
nb::object new_array(const Shape& shape, const DataType& dtype);

// An array over the view's memory. It keeps `owner` alive, if one is given.
nb::object array_over(const View& view, const std::shared_ptr<void>& owner = {});

// The fill value, as an array without axes. A null fill value gives what an absent chunk holds.
nb::object fill_element(const Array& array);

// False if no element can be missing. It is quick for the usual case, a NumPy array of numbers.
bool may_lack_elements(nb::handle values, const DataType& dtype);

// Returns `values` with `fill`, an array without axes, in place of each missing element.
nb::object fill_missing(nb::handle values, const nb::object& fill, const DataType& dtype);

// Where a read puts its values.
class Output {
 public:
  // `out` is None, any writable NumPy, buffer, DLPack or GPU array, or a `Target` that makes one.
  Output(const Shape& shape, const DataType& dtype, nb::handle out, bool gives_scalar);

  const View& view() const { return view_; }
  StringPool* strings() const { return strings_ ? &strings_->pool : nullptr; }

  // Returns the result, once the read has succeeded.
  nb::object finish();

 private:
  struct Strings {
    StringPool pool;
    std::vector<std::string_view> views;
  };

  bool take_device_array();

  nb::object out_;
  // The NumPy array that is read into, or the object that keeps a GPU's memory alive.
  nb::object array_;
  bool gives_scalar_;
  View view_;
  std::unique_ptr<Strings> strings_;
};

// Values to write, cast as NumPy assignment casts them.
class Values {
 public:
  struct Options {
    // Whether to copy the values, so that later changes to them do not show.
    bool copy = false;
    // Whether the key is all integers. NumPy then takes no sequence as the value.
    bool one_element = false;
    // The selection's shape, if there is a selection.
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
  std::shared_ptr<void> device_copy_;
  ConstView view_;
  std::vector<std::string_view> strings_;
};

}  // namespace blazarr::python
