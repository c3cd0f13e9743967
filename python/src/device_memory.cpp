#include "device_memory.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <array>

#include "numpy_api.h"
#include "numpy_memory.h"

namespace blazarr::python {
namespace {

// The number by which DLPack and CUDA know the legacy default stream.
constexpr std::uintptr_t kLegacyStream = 1;

// DLPack 1's `DLManagedTensorVersioned`. The older form starts with its tensor.
struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kCopied = 2;

  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void* deleter;
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

struct Exported {
  View view;
  bool is_writable = true;
  std::optional<std::uintptr_t> stream;
};

DataType type_of(nb::dlpack::dtype type) {
  // The names, by DLPack's type code. `{}` stands for the number of bits.
  constexpr std::array<std::string_view, 15> kNames = {"int{}",         "uint{}",
                                                       "float{}",       "",
                                                       "bfloat{}",      "complex{}",
                                                       "bool",          "float8_e3m4",
                                                       "float8_e4m3",   "float8_e4m3b11fnuz",
                                                       "float8_e4m3fn", "float8_e4m3fnuz",
                                                       "float8_e5m2",   "float8_e5m2fnuz",
                                                       "float8_e8m0fnu"};
  if (type.lanes == 1 && type.code < kNames.size() && !kNames.at(type.code).empty()) {
    DataType found = DataType::parse(fmt::format(fmt::runtime(kNames.at(type.code)), type.bits));
    if (found.size() * 8 == type.bits) return found;
  }
  throw UnsupportedError(
      fmt::format("DLPack's type {} of {} bits is not supported", type.code, type.bits));
}

// The capsule is not consumed, so it still frees the tensor when it is dropped.
Exported from_dlpack(const nb::capsule& capsule) {
  const bool is_versioned = std::string_view(capsule.name()) == "dltensor_versioned";
  const auto* const versioned = static_cast<const VersionedTensor*>(capsule.data());
  if (is_versioned && versioned->major != 1) throw UnsupportedError("DLPack must be of version 1");
  const nb::dlpack::dltensor& tensor =
      is_versioned ? versioned->tensor
                   : *static_cast<const nb::dlpack::dltensor*>(capsule.data("dltensor"));
  View view = {.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
               .dtype = type_of(tensor.dtype),
               .shape = {tensor.shape, tensor.shape + tensor.ndim},
               .device = tensor.device.device_id};
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    // CuPy divides a negative stride as an unsigned number, and wrapping around undoes that.
    const auto elements = static_cast<std::uint64_t>(tensor.strides[axis]);
    view.strides.push_back(static_cast<std::int64_t>(elements * view.dtype.size()));
  }
  // DLPack gives managed memory the number 0, whichever device it is for.
  if (tensor.device.device_type == nb::device::cuda_managed::value) {
    view.device = binding::device_of(view.data).value_or(view.device);
  }
  constexpr std::uint64_t kNotWritable = VersionedTensor::kReadOnly | VersionedTensor::kCopied;
  return {view, !is_versioned || (versioned->flags & kNotWritable) == 0, kLegacyStream};
}

// Takes `(address, read_only, dtype, shape, strides, stream)` of a `__cuda_array_interface__`.
Exported from_interface(nb::handle fields) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the interface gives it
  View view = {.data = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(fields[0])),
               .dtype = from_numpy(fields[2]),
               .shape = nb::cast<Shape>(fields[3]),
               .strides = nb::cast<Shape>(fields[4])};
  const std::optional<int> owner =
      product(view.shape) == 0 ? binding::checked_device(-1) : binding::device_of(view.data);
  if (!owner) throw ArgumentError("__cuda_array_interface__ gives an address that is on no GPU");
  view.device = *owner;
  Exported exported = {view, !nb::cast<bool>(fields[1]), std::nullopt};
  if (!fields[5].is_none()) exported.stream = nb::cast<std::uintptr_t>(fields[5]);
  return exported;
}

}  // namespace

std::optional<DeviceArray> borrow_device_array(nb::handle object, Use use) {
  if (PyArray_Check(object.ptr()) || !(nb::hasattr(object, "__dlpack_device__") ||
                                       nb::hasattr(object, "__cuda_array_interface__"))) {
    return std::nullopt;
  }
  const nb::object given =
      nb::module_::import_("blazarr._gpu.arrays").attr("export")(object, use == Use::kWrite);
  if (given.is_none()) return std::nullopt;
  const Exported exported = nb::isinstance<nb::capsule>(given)
                                ? from_dlpack(nb::borrow<nb::capsule>(given))
                                : from_interface(given);
  const View& view = exported.view;
  if (use == Use::kWrite && !exported.is_writable) throw ArgumentError("out is read-only");
  if (view.shape.size() > kMaxRank ||
      !(view.strides.empty() || view.strides.size() == view.shape.size())) {
    throw ArgumentError("the GPU array has too many axes, or not one stride for each");
  }
  without_gil([&] {
    binding::await_view({view.data, view.dtype, view.shape, {}, view.device}, exported.stream);
  });
  return DeviceArray{view, nb::make_tuple(object, given)};
}

nb::object copy_to_target(const ConstView& from, nb::handle target) {
  Output output(from.shape, from.dtype, target, false);
  const View& to = output.view();
  without_gil([&] { binding::copy_elements(from, to.data, to.device); });
  return output.finish();
}

}  // namespace blazarr::python
