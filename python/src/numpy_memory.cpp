#include "numpy_memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "numpy_api.h"

namespace blazarr::python {
namespace {

class StringAllocator {
 public:
  explicit StringAllocator(nb::handle array)
      : allocator_(NpyString_acquire_allocator(
            reinterpret_cast<PyArray_StringDTypeObject*>(PyArray_DESCR(as_array(array))))) {}
  StringAllocator(const StringAllocator&) = delete;
  StringAllocator& operator=(const StringAllocator&) = delete;
  ~StringAllocator() { NpyString_release_allocator(allocator_); }

  npy_string_allocator* get() const { return allocator_; }

 private:
  npy_string_allocator* allocator_;
};

// The i-th element of an array in C order without gaps.
template <class T>
T* element(nb::handle array, std::size_t i) {
  return reinterpret_cast<T*>(PyArray_BYTES(as_array(array)) +
                              i * PyArray_ITEMSIZE(as_array(array)));
}

// The encoder or decoder that `maker` in blazarr._io.objects makes. Null for all but objects.
nb::object object_converter(const char* maker, const DataType& dtype) {
  if (dtype.kind() != DataType::Kind::kObject) return {};
  return nb::module_::import_("blazarr._io.objects")
      .attr(maker)(dtype.object_codec().dump().c_str());
}

nb::object from_strings(std::span<const std::string_view> strings, const View& view) {
  nb::object array = new_array(view.shape, view.dtype);
  if (view.dtype.kind() != DataType::Kind::kString) {
    const nb::object decode = object_converter("decoder", view.dtype);
    for (std::size_t i = 0; i < strings.size(); ++i) {
      nb::object value = nb::bytes(strings[i].data(), strings[i].size());
      if (decode) value = decode(value);
      Py_XDECREF(std::exchange(*element<PyObject*>(array, i), value.release().ptr()));
    }
    return array;
  }
  const StringAllocator allocator(array);
  for (std::size_t i = 0; i < strings.size(); ++i) {
    auto* const packed = element<npy_packed_static_string>(array, i);
    if (NpyString_pack(allocator.get(), packed, strings[i].data(), strings[i].size()) < 0) {
      throw std::bad_alloc();
    }
  }
  return array;
}

nb::object share_memory(nb::handle out) {
  if (PyArray_Check(out.ptr())) return nb::borrow(out);
  if (PyObject_CheckBuffer(out.ptr()) != 0) {
    return to_array(checked(PyMemoryView_FromObject(out.ptr())), {}, 0);
  }
  if (nb::hasattr(out, "__dlpack__")) return nb::module_::import_("numpy").attr("from_dlpack")(out);
  throw nb::type_error("out must be a NumPy, buffer or DLPack array");
}

std::string describe(nb::handle object) { return nb::str(object).c_str(); }

// Converts as assignment to one element does, which also checks the range of a NumPy scalar.
nb::object to_element(nb::handle value, const DataType& dtype) {
  nb::object array = new_array({}, dtype);
  if (PyArray_Pack(PyArray_DESCR(as_array(array)), PyArray_DATA(as_array(array)), value.ptr()) <
      0) {
    throw nb::python_error();
  }
  return array;
}

// An object may itself be a list or an array, so only the selection's shape tells its axes from
// those of the values.
nb::object to_objects(nb::handle values, const Shape& shape, const DataType& dtype) {
  const bool is_array = PyArray_Check(values.ptr());
  if (shape.empty() && !(is_array && PyArray_NDIM(as_array(values)) == 0)) {
    return to_element(values, dtype);
  }
  if (is_array && std::cmp_less_equal(PyArray_NDIM(as_array(values)), shape.size())) {
    return nb::borrow(values);
  }
  // The rows of an array with more axes are the objects, as those of a list are.
  const bool has_rows = is_array && PyArray_TYPE(as_array(values)) != NPY_OBJECT;
  nb::object objects = new_array(shape, dtype);
  objects[nb::ellipsis()] = has_rows ? values.attr("tolist")() : nb::borrow(values);
  return objects;
}

[[noreturn]] void refuse_cast(std::string_view out, std::string_view array) {
  throw ArgumentError(
      fmt::format("out has type {} and the array {}, and out is never cast", out, array));
}

void check_output_shape(DimsView out, DimsView selection) {
  if (std::ranges::equal(out, selection)) return;
  throw ArgumentError(fmt::format("out has shape {} and the selection {}", format_shape(out),
                                  format_shape(selection)));
}

// Copies values from a GPU. A narrow float, which NumPy may lack, becomes float32 without loss.
nb::object download(const ConstView& values) {
  const bool widens = values.dtype.kind() == DataType::Kind::kNarrowFloat;
  nb::object array = new_array(values.shape, widens ? DataType::of<float>() : values.dtype);
  void* const to = PyArray_DATA(as_array(array));
  without_gil([&] {
    if (widens) return binding::download_as_float(values, static_cast<float*>(to));
    binding::copy_elements(values, to, kHost);
  });
  return array;
}

nb::object checked_output(nb::handle out, const Shape& shape, const DataType& dtype) {
  nb::object array = share_memory(out);
  if (!PyArray_ISWRITEABLE(as_array(array))) throw ArgumentError("out is read-only");
  const nb::object expected = to_numpy(dtype);
  if (PyArray_EquivTypes(PyArray_DESCR(as_array(array)), as_descr(expected)) == 0) {
    refuse_cast(describe(array.attr("dtype")), describe(expected));
  }
  check_output_shape(DimsView(PyArray_DIMS(as_array(array)), PyArray_NDIM(as_array(array))), shape);
  return array;
}

}  // namespace

nb::object new_array(const Shape& shape, const DataType& dtype) {
  if (!dtype.has_variable_size()) {
    if (const std::shared_ptr memory = binding::allocate_output(product(shape) * dtype.size())) {
      return array_over({memory.get(), dtype, shape}, memory);
    }
  }
  return checked(PyArray_NewFromDescr(&PyArray_Type, as_descr(to_numpy(dtype).release()),
                                      static_cast<int>(shape.size()), shape.data(), nullptr,
                                      nullptr, 0, nullptr));
}

nb::object array_over(const View& view, const std::shared_ptr<void>& owner) {
  using Owner = std::shared_ptr<void>;
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, as_descr(to_numpy(view.dtype).release()), static_cast<int>(view.shape.size()),
      view.shape.data(), view.strides.empty() ? nullptr : view.strides.data(), view.data,
      NPY_ARRAY_WRITEABLE, nullptr));
  if (owner.use_count() == 0) return array;
  nb::capsule base(new Owner(owner),
                   [](void* owned) noexcept { delete static_cast<Owner*>(owned); });
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object fill_element(const Array& array) {
  const DataType dtype = array.dtype();
  std::string fill = array.fill_value().value_or("");
  if (dtype.has_variable_size()) {
    const std::string_view view = fill;
    return from_strings({&view, 1}, {.dtype = dtype});
  }
  fill.resize(dtype.size());
  nb::object element = new_array({}, dtype);
  std::ranges::copy(fill, PyArray_BYTES(as_array(element)));
  // In format 3, only this attribute tells xarray which integer stands for a missing element.
  if (array.zarr_format() == 3 && PyArray_ISINTEGER(as_array(element))) {
    const Json attributes = array.attributes();
    const Json* const gap = attributes.find("_FillValue");
    if (const auto number = gap != nullptr ? gap->to_int() : std::nullopt) {
      element[nb::ellipsis()] = nb::int_(*number);
    }
  }
  return element;
}

Output::Output(const Shape& shape, const DataType& dtype, nb::handle out, bool gives_scalar)
    : out_(nb::borrow(out)), gives_scalar_(gives_scalar), view_{.dtype = dtype, .shape = shape} {
  if (!out.is_none() && take_device_array()) return;
  if (!out.is_none()) array_ = checked_output(out, shape, dtype);
  if (dtype.has_variable_size()) {
    strings_ = std::make_unique<Strings>();
    strings_->views.resize(product(shape));
    view_.data = strings_->views.data();
    return;
  }
  if (out.is_none()) array_ = new_array(shape, dtype);
  view_.data = PyArray_DATA(as_array(array_));
  view_.strides = strides_of(array_);
}

bool Output::take_device_array() {
  if (PyArray_Check(out_.ptr())) return false;
  const DataType native = view_.dtype.with_byte_order(std::endian::native);
  const bool is_new = nb::hasattr(out_, "_new_output");
  if (is_new) {
    binding::check_device_type(native);
    out_ = out_.attr("_new_output")(view_.shape, to_numpy(native));
  }
  const std::optional on_device = borrow_device_array(out_, Use::kWrite);
  if (!on_device && is_new) throw ArgumentError("meta_array gave an array that is not on a GPU");
  if (!on_device) return false;
  if (on_device->view.dtype != native) refuse_cast(on_device->view.dtype.name(), native.name());
  check_output_shape(on_device->view.shape, view_.shape);
  view_ = on_device->view;
  array_ = on_device->owner;
  return true;
}

nb::object Output::finish() {
  if (strings_) {
    const nb::object values = from_strings(strings_->views, view_);
    strings_.reset();
    if (out_.is_none()) {
      array_ = values;
    } else if (PyArray_CopyInto(as_array(array_), as_array(values)) < 0) {
      throw nb::python_error();
    }
  }
  if (!out_.is_none()) return out_;
  if (!gives_scalar_ || !view_.shape.empty()) return array_;
  return checked(PyArray_ToScalar(PyArray_DATA(as_array(array_)), as_array(array_)));
}

Values::Values(nb::handle values, const Array& array, const DataType& dtype, Options options) {
  nb::object downloaded;
  if (const std::optional on_device = borrow_device_array(values, Use::kRead)) {
    if (take_device_array(*on_device, dtype, options.copy)) return;
    values = downloaded = array_;
  }
  nb::object filled;
  if (may_lack_elements(values, dtype)) {
    values = filled = fill_missing(values, fill_element(array), dtype);
  }
  nb::object objects;
  if (dtype.kind() == DataType::Kind::kObject && options.shape != nullptr) {
    values = objects = to_objects(values, *options.shape, dtype);
  }
  int flags = NPY_ARRAY_FORCECAST;
  // Views of strings point into the array, which therefore must be ours alone.
  if (dtype.has_variable_size()) flags |= NPY_ARRAY_ENSURECOPY | NPY_ARRAY_C_CONTIGUOUS;
  if (options.copy) flags |= NPY_ARRAY_ENSURECOPY;
  const bool is_element = (options.one_element && !PyArray_Check(values.ptr())) ||
                          PyArray_IsScalar(values.ptr(), Generic);
  const bool is_broadcast = !is_element && !dtype.has_variable_size() &&
                            PyArray_CheckExact(values.ptr()) &&
                            std::ranges::count(strides_of(values), 0) > 0;
  array_ = is_element ? to_element(values, dtype)
                      : to_array(is_broadcast ? without_repeats(values) : nb::borrow(values),
                                 to_numpy(dtype), flags);
  view_ = {.data = PyArray_DATA(as_array(array_)),
           .dtype = dtype,
           .shape = shape_of(is_broadcast ? values : nb::handle(array_)),
           .strides = strides_of(array_)};
  for (std::size_t axis = 0; axis < view_.shape.size(); ++axis) {
    if (PyArray_DIM(as_array(array_), static_cast<int>(axis)) == 1) view_.strides[axis] = 0;
  }
  if (dtype.has_variable_size()) take_strings();
}

bool Values::take_device_array(const DeviceArray& values, const DataType& dtype, bool copy) {
  const View& given = values.view;
  view_ = {given.data, given.dtype, given.shape, given.strides, given.device};
  if (given.dtype != dtype.with_byte_order(std::endian::native)) {
    array_ = download(view_);
    return false;
  }
  array_ = values.owner;
  if (!copy) return true;
  device_copy_ = without_gil([&] { return binding::clone_on_device(view_); });
  view_.data = device_copy_.get();
  view_.strides.clear();
  return true;
}

void Values::take_strings() {
  strings_.resize(product(view_.shape));
  view_.data = strings_.data();
  view_.strides.clear();
  if (view_.dtype.kind() != DataType::Kind::kString) {
    const nb::object encode = object_converter("encoder", view_.dtype);
    for (std::size_t i = 0; i < strings_.size(); ++i) {
      PyObject*& item = *element<PyObject*>(array_, i);
      if (encode) Py_XDECREF(std::exchange(item, encode(nb::handle(item)).release().ptr()));
      if (!nb::isinstance<nb::bytes>(item)) throw nb::type_error("this array holds only bytes");
      const auto bytes = nb::borrow<nb::bytes>(item);
      strings_[i] = {bytes.c_str(), bytes.size()};
    }
    return;
  }
  const StringAllocator allocator(array_);
  for (std::size_t i = 0; i < strings_.size(); ++i) {
    npy_static_string text = {};
    if (NpyString_load(allocator.get(), element<npy_packed_static_string>(array_, i), &text) != 0) {
      throw ArgumentError("a missing string cannot be stored");
    }
    strings_[i] = {text.buf, text.size};
  }
}

}  // namespace blazarr::python
