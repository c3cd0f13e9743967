// Finds the groups above a node. A store may be opened at any folder of a hierarchy, so some of
// them may lie outside it.
#pragma once

#include "base/function_ref.h"
#include "blazarr/group.h"

namespace blazarr {

// The folder in which a node is built before it replaces another. What is in it belongs to no
// hierarchy. See overwrite/replacement.h.
inline constexpr std::string_view kStagingFolder = ".blazarr-new";

enum class FollowLink : std::uint8_t { kNo, kYes };

// Calls `visit(store, folder, path of the node)` on each folder above the node that may be a group
// of that format, the nearest first. A node that is reached through symbolic links is in two
// hierarchies, and `follow` says whether to visit the one at its real path too.
void for_each_group_above(Store& store, std::string_view path, int zarr_format, FollowLink follow,
                          FunctionRef<void(Store&, std::string_view, std::string_view)> visit);

struct Ancestry {
  // The format of the nearest group above.
  std::optional<int> zarr_format;
  // The folders above that are not groups yet, from the top.
  std::vector<Location> missing;
};

// Throws unless a node may be written at `location`.
Ancestry check_ancestry(const Location& location, std::optional<int> zarr_format);

// Throws if the store's root is in the folder of an array.
void refuse_root_in_array(const Store& store);

}  // namespace blazarr
