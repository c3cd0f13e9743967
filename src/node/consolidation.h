// Keeps the consolidated summaries in a store in step with the nodes that they describe.
#pragma once

#include <memory>
#include <string_view>

#include "node/members.h"

namespace blazarr {

std::string summary_key(std::string_view group, int zarr_format);

// The summary of the group at `path`, or null. In v3 it is moved out of `group`'s document.
std::shared_ptr<const SummaryCatalog> load_summary(Store& store, std::string_view path,
                                                   NodeDocuments& group);

struct SummarizedGroup {
  NodeDocuments documents;
  std::shared_ptr<const SummaryCatalog> summary;
};

// The v2 group at `path` as its summary alone describes it, if it has one that does.
std::optional<SummarizedGroup> load_from_v2_summary(Store& store, std::string_view path);

// Summarizes the group at `path` anew.
void store_summary(Store& store, std::string_view path, int zarr_format);

// Called before a node is erased, so that no summary vouches for what is half gone. The first takes
// the node at `path` out of the summaries above it, and the second erases a group's own.
void withdraw_from_summaries(Store& store, std::string_view path);
void erase_summary(Store& store, std::string_view path, int zarr_format);

// Called after the node at `path` was created, changed or erased. Every summary above it
// takes the node as it is now, so updates may come in any order.
void update_summaries(Store& store, std::string_view path, int zarr_format);
// The same for a new group that has members already. Each summary takes them all at once.
void add_tree_to_summaries(Store& store, std::string_view path, int zarr_format);

}  // namespace blazarr
