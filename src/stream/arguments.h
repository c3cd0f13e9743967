// Checks the arguments of a writer's calls, and brings them into the form that it works with.
#pragma once

#include "engine/device.h"
#include "runtime/scratch.h"
#include "stream/row_layout.h"

namespace blazarr {

// Returns an orthogonal selection. Throws `ArgumentError` for a name that is unknown or repeated.
Selection select_by_name(const DimensionNames& names, const NamedIndex& index);

// The lanes that an index picks, and the row if it names one.
struct RowAddress {
  std::vector<std::int64_t> lanes;
  // The shape of the values for one row of all those lanes.
  Shape shape;
  std::optional<std::int64_t> row;
};

RowAddress address_rows(const RowLayout& layout, const DimensionNames& names,
                        const NamedIndex& index);

// Values of a given type, in C order without gaps. They are copied only if they are not in that
// form already, and leave a device only to be converted.
class DenseValues {
 public:
  DenseValues(const ConstView& values, const DataType& dtype);

  device::Placed<const std::byte> place() const { return {data_, device_}; }

 private:
  const std::byte* data_;
  int device_;
  device::Block gathered_on_device_;
  Scratch gathered_;
  Scratch converted_;
};

}  // namespace blazarr
