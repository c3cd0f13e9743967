// The limit on how deeply JSON may nest.
#pragma once

#include <cstddef>

#include "blazarr/errors.h"

namespace blazarr {

// `depth` counts the open lists and objects. The limit keeps recursion from overflowing the stack.
inline void check_json_depth(std::size_t depth) {
  if (depth > 256) throw LimitError("JSON is nested more than 256 levels deep");
}

}  // namespace blazarr
