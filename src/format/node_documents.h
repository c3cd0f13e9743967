// The documents that make a folder an array or a group.
#pragma once

#include <exception>
#include <string_view>

#include "blazarr/errors.h"
#include "blazarr/json.h"

namespace blazarr {

inline constexpr std::uint64_t kMaxDocumentSize = std::uint64_t{256} << 20U;

inline constexpr std::string_view kV3Key = "zarr.json";
inline constexpr std::string_view kV2ArrayKey = ".zarray";
inline constexpr std::string_view kV2GroupKey = ".zgroup";
inline constexpr std::string_view kV2AttributesKey = ".zattrs";
inline constexpr std::string_view kV2SummaryKey = ".zmetadata";
inline constexpr std::string_view kSummaryField = "consolidated_metadata";

inline std::string_view document_key(int zarr_format, NodeKind kind) {
  if (zarr_format == 3) return kV3Key;
  return kind == NodeKind::kArray ? kV2ArrayKey : kV2GroupKey;
}

struct NodeDocuments {
  int zarr_format = 3;
  // An array, if not even that can be read.
  NodeKind kind = NodeKind::kArray;
  // `zarr.json`, `.zarray` or `.zgroup`.
  Json document = {};
  // `.zattrs`, or null.
  Json v2_attributes = {};
  // Why the documents could not be read. Such a node is still listed.
  std::exception_ptr error = {};

  // An object. Throws `MetadataError`.
  Json attributes() const;
};

// These throw `MetadataError`.
void check_zarr_format(const Json& document, int zarr_format);
NodeKind parse_node_type(const Json& v3_document);
void check_group_document(const Json& document, int zarr_format);
// Null, and the empty list that some writers put, become an empty object.
Json as_attributes(const Json* attributes);

}  // namespace blazarr
