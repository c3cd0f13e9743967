// Opens the `Location` of an address that a user typed.
#pragma once

#include "blazarr/group.h"
#include "commands.h"

namespace blazarr::cli {

// Throws `NodeNotFoundError` for a read-only path that leads nowhere.
Location open_location(const std::string& address, const std::vector<std::string>& storage_options,
                       bool read_only);
// The source is read-only.
Location open_source(const CommonArguments& common);

// The address as it was typed. For a URL it is the store's name, which has no login or token.
std::string shown_name(const CommonArguments& common, const Store& store);

// Opens the source, and throws `ArgumentError` if it is a group.
Array open_one_array(const CommonArguments& common);

}  // namespace blazarr::cli
