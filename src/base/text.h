// Text for messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace blazarr {

// Valid UTF-8 with control characters and stray bytes escaped, so that it is safe on a terminal.
std::string printable(std::string_view text);

bool is_valid_utf8(std::string_view text);

// Stops at the first bytes that are not UTF-8.
std::u32string to_utf32(std::string_view text);
std::string to_utf8(std::u32string_view points);

// As Python writes a tuple: "(3,)", "(2, 5)".
std::string format_shape(std::span<const std::int64_t> shape);

// "512 B", "1.5 MiB".
std::string format_size(std::uint64_t bytes);

}  // namespace blazarr
