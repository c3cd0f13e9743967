// From an address that a user typed to a place in a store.
#pragma once

#include "blazarr/group.h"
#include "commands.h"

namespace blazarr::cli {

// For reading. Throws `NodeNotFoundError` for a path that leads nowhere.
Location open_source(const Common& common);
Location open_target(const std::string& address, const std::vector<std::string>& storage_options);

// What was typed, but without the login or token that a URL may hold.
std::string shown_name(const Common& common, const Store& store);

// For a command that takes no group.
Array open_one_array(const Common& common);

}  // namespace blazarr::cli
