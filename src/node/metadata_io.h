// Reads and changes the metadata documents in a store.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "blazarr/store.h"
#include "engine/stored_document.h"
#include "store/contract.h"
#include "store/key.h"

namespace blazarr {

// The field that marks a node of an unfinished copy. See tools/copy/unfinished_copy.h.
inline constexpr std::string_view kUnfinishedCopyField = "unfinished_copy";

struct ParsedDocument {
  Json json;
  std::shared_ptr<DocumentOrigin> origin;
};

// Both return nothing if the key is absent.
std::optional<StoredDocument> find_document(Store& store, std::string_view key);
std::optional<ParsedDocument> read_document(Store& store, std::string_view key);

// The text to store. Throws if this library could not read it back.
std::string document_text(const Json& document);

// Calls `edit` on the latest version of a document, null if there is none, and stores the result if
// `edit` returns true. When another writer comes first, it starts again.
void edit_document(Store& store, std::string_view key, FunctionRef<bool(Json&)> edit);

// Stores `text` only if the key is absent, and says whether it was.
bool create_document(Store& store, std::string_view key, std::string_view text);

// The node at `path`, readable or not. With no format given, v3 is tried first.
std::optional<NodeDocuments> find_node(Store& store, std::string_view path,
                                       std::optional<int> zarr_format = {});

// As `find_node`, but throws unless there is a readable node, and it is of the `kind` given.
NodeDocuments load_node(Store& store, std::string_view path, std::optional<int> zarr_format,
                        std::optional<NodeKind> kind);

// As `load_node`, but falls back to the other format, in which the node may have been replaced.
NodeDocuments reload_node(Store& store, std::string_view path, int zarr_format, NodeKind kind);

// The check that `load_node` makes. Pass null for a node that is absent.
void require_node(const NodeDocuments* node, const Store& store, std::string_view path,
                  std::optional<NodeKind> kind);

}  // namespace blazarr
