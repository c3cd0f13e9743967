// All the nodes at and below a place, as the store has them.
#pragma once

#include "blazarr/group.h"
#include "engine/stored_array.h"
#include "node/members.h"

namespace blazarr {

struct ScannedNode {
  std::string path;
  // Without any summary. They may hold an error.
  std::shared_ptr<const NodeDocuments> documents;
  // Whether they come from the summary, because the node has none of its own.
  bool only_in_summary = false;
};

struct Hierarchy {
  // By path, so the root is first. A summary adds the nodes that no listing found, unless nothing
  // is left of them.
  std::vector<ScannedNode> nodes;
  // The root's, if it has one that can be read.
  std::shared_ptr<const SummaryCatalog> summary;
  std::exception_ptr summary_error;
  bool listed = true;
};

// Throws `NodeNotFoundError`, and what the store says if it cannot list and there is no summary.
Hierarchy scan_hierarchy(const Location& root);

// Binds the codecs, which may need the calling thread. Throws if the array cannot be read.
std::shared_ptr<const StoredArray> bind_array(const Location& root, const ScannedNode& node);

// Runs `list`, and gives the error with which a store says that it cannot list at all, or null.
std::exception_ptr unless_unlistable(FunctionRef<void()> list);

}  // namespace blazarr
