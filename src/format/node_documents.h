// The documents that make a folder an array or a group.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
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

// What is known of the stored document that a node was read from. All who have that copy of the
// node share it, and add what they learn.
struct DocumentOrigin {
  // Of the latest document that was found to describe the same chunks.
  std::atomic<std::uint64_t> version = 0;
  std::atomic<std::uint64_t> text_hash = 0;
  // Changes whenever a document has been written anew, also with the same text.
  std::atomic<std::uint64_t> revision = 0;
  // What the store says was written before this belongs to that array. Zero if it tells no times.
  std::atomic<std::chrono::system_clock::time_point> trusted_before = {};
  // The same for the nodes in a summary, which may have been out of date when it was read.
  std::chrono::system_clock::time_point members_trusted_before = {};
};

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
  // Null if the documents did not come from a store.
  std::shared_ptr<DocumentOrigin> origin = {};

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
