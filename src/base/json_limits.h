#pragma once

#include <cstddef>

#include "blazarr/errors.h"

namespace blazarr {

// `depth` counts the lists and objects that are open. The limit keeps recursion off the stack's
// end.
inline void check_json_depth(std::size_t depth) {
  if (depth > 256) throw LimitError("JSON is nested more than 256 levels deep");
}

}  // namespace blazarr
