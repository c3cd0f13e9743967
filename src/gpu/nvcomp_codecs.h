// KvikIO's `nvcomp_` codecs, which only a GPU can run.
#pragma once

#include <string_view>

#include "codec/device_format.h"

namespace blazarr {

// The format of the codec with that id, such as "nvcomp_LZ4". Throws `ArgumentError`.
device::Format container_format(std::string_view id);

}  // namespace blazarr
