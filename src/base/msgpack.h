// MessagePack, as far as moving whole items takes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "blazarr/json.h"

namespace blazarr::msgpack {

// These remove what they read from `bytes`, and give nothing if it is invalid or cut short.
std::optional<std::string_view> take_item(std::string_view& bytes);
// The number of items that follow it.
std::optional<std::uint64_t> take_list_header(std::string_view& bytes);

std::string list_header(std::uint32_t count);

std::string from_json(const Json& value);
// Nothing for what JSON cannot hold, such as a map whose keys are not strings.
std::optional<Json> to_json(std::string_view item);

}  // namespace blazarr::msgpack
