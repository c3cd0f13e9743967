// The steps of creating a node.
#pragma once

#include "format/node_documents.h"
#include "node/ancestors.h"

namespace blazarr {

NodeDocuments new_node(int zarr_format, NodeKind kind, Json document, const Json& attributes);
NodeDocuments new_group(int zarr_format, const Json& attributes);

// Throws unless a node of that kind could be stored there, once the Zarr that is there is erased.
void check_overwritable(Store& store, std::string_view path, NodeKind kind);

// Makes room for a node, creates the groups above it, and stores it. No summary learns of it.
void place_node(const Location& location, const Ancestry& ancestry, int format_of_parents,
                const NodeDocuments& node, bool overwrite);

// Throws if the place has a node, or files that one of that kind would take for its own.
void check_vacant(Store& store, std::string_view path, NodeKind kind);

// Throws `NodeExistsError` if there is one.
void refuse_existing_node(Store& store, std::string_view path);

// What `place_node` does before it stores the node.
void prepare_place(const Location& location, const Ancestry& ancestry, int format_of_parents,
                   NodeKind kind, bool overwrite);

}  // namespace blazarr
