// Splits MessagePack into items, and converts items to and from JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "blazarr/json.h"

namespace blazarr::msgpack {

// These two remove what they read from `bytes`, and return nothing if it is invalid or cut short.
std::optional<std::string_view> take_item(std::string_view& bytes);
// Returns the number of items in the list.
std::optional<std::uint64_t> take_list_header(std::string_view& bytes);

std::string list_header(std::uint32_t count);

std::string from_json(const Json& value);
// Returns nothing for what JSON cannot hold, such as a map whose keys are not strings.
std::optional<Json> to_json(std::string_view item);

}  // namespace blazarr::msgpack
