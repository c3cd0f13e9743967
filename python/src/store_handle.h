// What `_core.Store` is.
#pragma once

#include <memory>

#include "blazarr/store.h"

namespace blazarr::python {

// nanobind's own `shared_ptr` would keep the Python object alive, and so take the GIL on whichever
// thread drops the store last.
struct StoreHandle {
  std::shared_ptr<Store> store;
};

}  // namespace blazarr::python
