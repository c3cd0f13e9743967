// Finds all the nodes at and below a location, with the documents that each has stored.
#pragma once

#include "blazarr/group.h"
#include "engine/stored_array.h"
#include "node/members.h"

namespace blazarr {

struct ScannedNode {
  std::string path;
  // The field that holds consolidated metadata has been removed. The documents may hold an error.
  std::shared_ptr<const NodeDocuments> documents;
  // Whether the documents come from consolidated metadata, because the node has none of its own.
  bool is_only_consolidated = false;
};

struct Hierarchy {
  // Sorted by path, so the root is first. Consolidated metadata adds the nodes that no listing
  // found, unless their folders are known to be empty.
  std::vector<ScannedNode> nodes;
  // Whether the root has consolidated metadata, even if that cannot be read.
  bool is_consolidated = false;
  // False if the store cannot list its keys.
  bool listed = true;
};

// Throws `NodeNotFoundError`. A store that cannot list needs a root that is consolidated.
Hierarchy scan_hierarchy(const Location& root);

// Throws if the node cannot be read. Returns null for a group. For an array it binds the codecs,
// which may need the calling thread.
std::shared_ptr<const StoredArray> open_scanned(const Location& root, const ScannedNode& node,
                                                const ViewCalls& view_calls = {});

// Runs `list`. Returns the error if the store cannot list at all, and null on success. Other errors
// are thrown.
std::exception_ptr try_listing(FunctionRef<void()> list);

}  // namespace blazarr
