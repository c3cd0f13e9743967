// Lists the keys of a staged node, and checks that they can replace the target. See replacement.h.
#pragma once

#include <map>

#include "blazarr/group.h"

namespace blazarr {

// Keys and paths are relative to the staged node's folder.
struct StagedKeys {
  explicit StagedKeys(const Location& staging);

  // The keys of each node's documents, by its path, so a group comes before its members. A node's
  // last key is its main document: `zarr.json`, `.zarray` or `.zgroup`.
  std::map<std::string, std::vector<std::string>> documents;
  std::vector<std::string> chunks;
};

// Throws if a file or node that survives erasing the target would be in the way of a staged member.
void check_member_conflicts(const StagedKeys& staged, const Location& staging,
                            const Location& target);

}  // namespace blazarr
