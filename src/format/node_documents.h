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
inline constexpr std::string_view kV2ConsolidatedKey = ".zmetadata";
inline constexpr std::string_view kConsolidatedField = "consolidated_metadata";

inline std::string_view document_key(int zarr_format, NodeKind kind) {
  if (zarr_format == 3) return kV3Key;
  return kind == NodeKind::kArray ? kV2ArrayKey : kV2GroupKey;
}

// What is known of the stored document that a node was read from. All handles that come from that
// read share it, and update it when they check the document again.
struct DocumentOrigin {
  // The store's version, and the hash of the text, of the latest document that was found to
  // describe the same chunks.
  std::atomic<std::uint64_t> version = 0;
  std::atomic<std::uint64_t> text_hash = 0;
  // This changes whenever the document is found to have been rewritten, even with the same text.
  std::atomic<std::uint64_t> revision = 0;
  // The revision that the node was read from.
  std::uint64_t first_revision = 0;
  // An object that was written before this time belongs to this array, and not to one that has
  // replaced it. Zero if the store gives no times.
  std::atomic<std::chrono::system_clock::time_point> trusted_before = {};
  // The `trusted_before` for the nodes in this document's consolidated metadata. It is no later
  // than the document was written, since the entries may have been out of date when they were read.
  std::chrono::system_clock::time_point members_trusted_before = {};
};

struct NodeDocuments {
  int zarr_format = 3;
  // A node whose kind cannot be read counts as an array.
  NodeKind kind = NodeKind::kArray;
  // `zarr.json`, `.zarray` or `.zgroup`.
  Json document = {};
  // `.zattrs`, or null.
  Json v2_attributes = {};
  // Why the documents could not be read. Such a node is still listed.
  std::exception_ptr error = {};
  // Null if the documents did not come from a store.
  std::shared_ptr<DocumentOrigin> origin = {};

  // Always returns an object. Throws `MetadataError`.
  Json attributes() const;
};

// These throw `MetadataError`.
void check_zarr_format(const Json& document, int zarr_format);
NodeKind parse_node_type(const Json& v3_document);
void check_group_document(const Json& document, int zarr_format);
// Null, and the empty list that some writers put, become an empty object.
Json as_attributes(const Json* attributes);

}  // namespace blazarr
