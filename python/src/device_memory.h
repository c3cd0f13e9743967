// Other libraries' arrays on a GPU. The other half is blazarr/_gpu/arrays.py.
#pragma once

#include <optional>

#include "module.h"

namespace blazarr::python {

struct DeviceArray {
  View view;
  // Keeps the memory alive.
  nb::object owner;
};

enum class Use : std::uint8_t { kRead, kWrite };

// Returns nothing unless `object` is on a GPU. Waits for the work that was queued for the array.
std::optional<DeviceArray> borrow_device_array(nb::handle object, Use use);

// A new array of the kind that a `blazarr._gpu.arrays.Target` makes, with the values of `from`.
nb::object copy_to_target(const ConstView& from, nb::handle target);

}  // namespace blazarr::python
