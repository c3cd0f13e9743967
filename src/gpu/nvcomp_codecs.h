#pragma once

#include <string_view>

#include "gpu/format.h"

namespace blazarr {

// The format of the codec with that id, such as "nvcomp_LZ4". Throws `ArgumentError`.
device::Format container_format(std::string_view id);

}  // namespace blazarr
