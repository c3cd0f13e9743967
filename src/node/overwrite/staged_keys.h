// The keys of a node that has been built aside, in the order in which they take their places.
#pragma once

#include <map>

#include "base/function_ref.h"
#include "blazarr/group.h"

namespace blazarr {

// All are relative to the staged node's folder.
struct StagedKeys {
  explicit StagedKeys(const Location& staging);

  // By node, with each group before its members. The one that makes the node is the last.
  std::map<std::string, std::vector<std::string>> documents;
  std::vector<std::string> chunks;
};

// Throws if something that erasing the target leaves would be in the way of a staged member.
void check_room_for_members(const StagedKeys& staged, const Location& staging,
                            const Location& target);

// With up to `waits` calls under way, or else on the CPU pool.
void for_each_key(std::span<const std::string> keys, int io_concurrency,
                  FunctionRef<void(const std::string&)> work);

// Tells the groups above of a node that is now in place.
void announce_node(const Location& node);

}  // namespace blazarr
