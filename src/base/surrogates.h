// Lone surrogates, which JSON can escape and UTF-8 cannot hold. Python writes them for the bytes of
// a file's name that are not UTF-8. In memory they are WTF-8: three bytes, like nearby code points.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace blazarr {

inline constexpr std::size_t kSurrogateSize = 3;

// The surrogate that `text` begins with.
std::optional<char32_t> leading_surrogate(std::string_view text);

// Whether `text` is UTF-8 but for surrogates.
bool is_json_text(std::string_view text);

// These convert between a file's name and the text that Python's `os.fsdecode` makes of it.
std::string name_to_text(std::string_view name);
std::string name_from_text(std::string_view text);

}  // namespace blazarr
