// Checks and converts UTF-8. The helpers for messages are public, in blazarr/text.h.
#pragma once

#include <string>
#include <string_view>

#include "blazarr/text.h"

namespace blazarr {

bool is_valid_utf8(std::string_view text);

// Stops at the first bytes that are not UTF-8.
std::u32string to_utf32(std::string_view text);
std::string to_utf8(std::u32string_view points);

}  // namespace blazarr
