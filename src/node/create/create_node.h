// The steps of creating an array or a group, which overwriting and copying use too.
#pragma once

#include "format/node_documents.h"
#include "node/ancestors.h"

namespace blazarr {

NodeDocuments new_node(int zarr_format, NodeKind kind, Json document, const Json& attributes);
NodeDocuments new_group(int zarr_format, const Json& attributes);

// Throws `NodeExistsError` if there is a node at `path`.
void refuse_existing_node(Store& store, std::string_view path);

// Throws if `path` has a node, or files that a new node of that kind would take for its chunks.
void check_vacant(Store& store, std::string_view path, NodeKind kind);

// Throws if a new node of that kind could not be stored at `path` once the old node is erased.
void check_overwritable(Store& store, std::string_view path, NodeKind kind);

// Makes the location vacant, or throws, and creates the missing groups above it.
void prepare_location(const Location& location, const Ancestry& ancestry, int format_of_parents,
                      NodeKind kind, bool overwrite);

// Prepares the location and stores the node's documents. It updates no consolidated metadata.
void store_new_node(const Location& location, const Ancestry& ancestry, int format_of_parents,
                    const NodeDocuments& node, bool overwrite);

}  // namespace blazarr
