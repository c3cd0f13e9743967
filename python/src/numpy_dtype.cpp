// NumPy's data types to ours, and back.
#include <fmt/format.h>

#include <array>
#include <bit>

#include "module.h"
#include "numpy_api.h"

namespace blazarr::python {
namespace {

using Kind = DataType::Kind;

nb::object numpy_dtype(nb::handle description) {
  return nb::module_::import_("numpy").attr("dtype")(description);
}

// NumPy's type number, for a bool or a plain number.
std::optional<int> type_number(const DataType& dtype) {
  constexpr std::array kInts = {NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64};
  constexpr std::array kUints = {NPY_UINT8, NPY_UINT16, NPY_UINT32, NPY_UINT64};
  constexpr std::array kFloats = {NPY_HALF, NPY_FLOAT32, NPY_FLOAT64};
  const auto size_class = static_cast<std::size_t>(std::countr_zero(dtype.size()));
  switch (dtype.kind()) {
    case Kind::kBool:
      return NPY_BOOL;
    case Kind::kInt:
      return kInts.at(size_class);
    case Kind::kUint:
      return kUints.at(size_class);
    case Kind::kFloat:
      return kFloats.at(size_class - 1);
    case Kind::kComplex:
      return dtype.size() == 8 ? NPY_COMPLEX64 : NPY_COMPLEX128;
    default:
      return std::nullopt;
  }
}

nb::object narrow_float(const DataType& dtype) {
  const std::string name = dtype.with_byte_order(std::endian::native).name();
  try {
    return numpy_dtype(nb::module_::import_("ml_dtypes").attr(name.c_str()));
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    throw UnsupportedError(fmt::format("NumPy needs the package ml_dtypes for {}", name));
  }
}

nb::object struct_to_numpy(const DataType& dtype) {
  nb::list fields;
  for (const DataType::Field& field : dtype.fields()) {
    fields.append(
        nb::make_tuple(field.name, to_numpy(field.type), nb::tuple(nb::cast(field.shape))));
  }
  return numpy_dtype(fields);
}

nb::object native_to_numpy(const DataType& dtype) {
  if (const auto number = type_number(dtype)) return checked(PyArray_DescrFromType(*number));
  const auto named = [](const std::string& name) { return numpy_dtype(nb::cast(name)); };
  switch (dtype.kind()) {
    case Kind::kNarrowFloat:
      return narrow_float(dtype);
    case Kind::kString:
      return named("T");
    case Kind::kBytes:
    case Kind::kObject:
      return named("O");
    case Kind::kFixedBytes:
      return named(fmt::format("S{}", dtype.size()));
    case Kind::kFixedUtf32:
      return named(fmt::format("U{}", dtype.size() / 4));
    case Kind::kRaw:
      return named(fmt::format("V{}", dtype.size()));
    default:
      const char letter = dtype.kind() == Kind::kDatetime ? 'M' : 'm';
      if (dtype.time_unit() == "generic") return named(fmt::format("{}8", letter));
      return named(fmt::format("{}8[{}{}]", letter, dtype.time_scale(), dtype.time_unit()));
  }
}

// Padding between fields is dropped: values are cast to the packed form when they are written.
DataType struct_from_numpy(nb::handle dtype) {
  std::vector<DataType::Field> fields;
  for (const nb::handle name : dtype.attr("names")) {
    const nb::object field = dtype[name];
    fields.push_back({.name = nb::cast<std::string>(name),
                      .type = from_numpy(field.attr("base")),
                      .shape = nb::cast<Shape>(field.attr("shape"))});
  }
  return DataType::structure(std::move(fields));
}

}  // namespace

nb::object to_numpy(const DataType& dtype) {
  if (dtype.kind() == Kind::kStruct) return struct_to_numpy(dtype);
  nb::object native = native_to_numpy(dtype);
  if (dtype.byte_order() == std::endian::native) return native;
  return checked(PyArray_DescrNewByteorder(as_descr(native), NPY_SWAP));
}

DataType from_numpy(nb::handle description) {
  const nb::object dtype = numpy_dtype(description);
  const int number = as_descr(dtype)->type_num;
  if (!dtype.attr("names").is_none()) return struct_from_numpy(dtype);
  if (number == NPY_VSTRING) return DataType::parse("string");
  if (number == NPY_OBJECT) return DataType::parse("bytes");
  if (!dtype.attr("subdtype").is_none()) {
    throw UnsupportedError("a data type with a shape of its own is only supported as a field");
  }
  return DataType::parse(nb::cast<std::string>(dtype.attr(number >= NPY_USERDEF ? "name" : "str")));
}

}  // namespace blazarr::python
