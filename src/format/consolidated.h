// Consolidated metadata: a group's copy of the documents of all the nodes below it.
//
// In both formats it is an object whose `metadata` holds entries. In v3 it lies in the group's
// `zarr.json`, with an entry for each node. In v2 it is `.zmetadata`, with an entry for each
// document, the group's own included. Names are paths from that group.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "format/node_documents.h"

namespace blazarr {

using NamedNodes = std::map<std::string, NodeDocuments, std::less<>>;

// Returns the nodes below the group. Throws `MetadataError`, but not for a fault within one node.
NamedNodes parse_consolidated(Json consolidated, int zarr_format);

// Returns null if the document has no consolidated metadata, or has an unknown kind.
Json* find_v3_consolidated(Json& document);

Json empty_consolidated(int zarr_format);

// Removes the entries of the node `name` and, if asked, of all that is below it.
void remove_from_consolidated(Json& consolidated, int zarr_format, std::string_view name,
                              bool descendants);

// Adds entries for `nodes`, which must have none yet.
void add_to_consolidated(Json& consolidated, int zarr_format, NamedNodes nodes);

}  // namespace blazarr
