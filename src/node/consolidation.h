// Loads and stores consolidated metadata, and keeps it in step with the nodes that it describes.
#pragma once

#include <memory>
#include <string_view>

#include "blazarr/group.h"
#include "node/members.h"

namespace blazarr {

std::string consolidated_key(std::string_view group, int zarr_format);

// Returns null if the group at `path` is not consolidated. In v3, the consolidated metadata is
// moved out of `group`'s document.
std::shared_ptr<const ConsolidatedCatalog> load_consolidated(Store& store, std::string_view path,
                                                             NodeDocuments& group);

struct LoadedGroup {
  // The field that holds consolidated metadata has been removed.
  std::shared_ptr<const NodeDocuments> documents;
  // Loaded from this group, or from the group that it was reached through. It may be null.
  std::shared_ptr<const ConsolidatedCatalog> consolidated;
};

// Loads the group's consolidated metadata too, as `OpenOptions::use_consolidated` says.
LoadedGroup load_group(const Location& location, NodeDocuments documents,
                       std::optional<bool> use_consolidated);

// Loads a v2 group from its `.zmetadata` alone, if that exists and has an entry for the group.
std::optional<LoadedGroup> load_group_from_zmetadata(Store& store, std::string_view path);

// Consolidates the group at `path` from scratch.
void store_consolidated(Store& store, std::string_view path, int zarr_format);
void erase_consolidated(Store& store, std::string_view path, int zarr_format);

// The functions below change the consolidated metadata of every group above the node at `path`.

// Call this before erasing the node, so that no entry describes a node that is half gone.
void remove_from_consolidated_above(Store& store, std::string_view path);

// Call this after the node was created, changed or erased. It reads the node as it is now, so
// concurrent updates may come in any order.
void update_consolidated_above(Store& store, std::string_view path, int zarr_format);

// Call this for a new node that may have members already. They are all added in one edit.
void add_tree_to_consolidated_above(Store& store, std::string_view path, const NodeDocuments& root);

}  // namespace blazarr
