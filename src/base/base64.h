// Base64, as fill values use it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace blazarr {

std::string to_base64(std::string_view bytes);

// Returns nothing if `text` is not base64. The padding may be left out.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace blazarr
