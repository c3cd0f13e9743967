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
  // The root's consolidated metadata, or else why it could not be read. Both may be null.
  std::shared_ptr<const ConsolidatedCatalog> consolidated;
  std::exception_ptr consolidated_error;
  // False if the store cannot list its keys.
  bool listed = true;
};

// Throws `NodeNotFoundError`. A store that cannot list needs a root that is consolidated.
Hierarchy scan_hierarchy(const Location& root);

// Binds the codecs, which may need the calling thread. Throws if the array cannot be read.
std::shared_ptr<const StoredArray> bind_array(const Location& root, const ScannedNode& node);

// Runs `list`. Returns the error if the store cannot list at all, and null on success. Other errors
// are thrown.
std::exception_ptr try_listing(FunctionRef<void()> list);

}  // namespace blazarr
