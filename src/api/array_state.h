// What the copies of an `Array` handle share.
#pragma once

#include <memory>

#include "blazarr/array.h"
#include "engine/stored_array.h"

namespace blazarr {

class Array::State {
 public:
  // The array as this handle last saw it. Called once per read or write.
  std::shared_ptr<const StoredArray> stored() const;
  bool read_only() const;
};

}  // namespace blazarr
