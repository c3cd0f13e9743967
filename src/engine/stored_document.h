// Reads a metadata document, and tracks which version of it a node came from.
#pragma once

#include <optional>
#include <string>

#include "blazarr/store.h"
#include "format/node_documents.h"

namespace blazarr {

// The text of a metadata document, and what its store says of that version.
struct StoredDocument {
  // Returns nothing if the key is absent. Throws `LimitError`, before reading, if it is too large.
  static std::optional<StoredDocument> read(Store& store, std::string_view key);

  std::uint64_t text_hash() const;
  // A new origin, for a node that is read from this document.
  std::shared_ptr<DocumentOrigin> origin() const;
  // Records in `origin` that this document still describes the same array.
  void confirm(DocumentOrigin& origin) const;

  std::string text;
  std::uint64_t version = 0;
  std::optional<Snapshot::Times> times = {};
};

// Makes `origin` trust what was written before `time`.
void trust_before(DocumentOrigin& origin, std::chrono::system_clock::time_point time);

}  // namespace blazarr
