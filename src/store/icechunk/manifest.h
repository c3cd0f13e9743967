// A manifest, which says where the chunks of some arrays are.
#pragma once

#include "base/function_ref.h"
#include "store/icechunk/metadata_file.h"

struct ZSTD_DDict_s;  // NOLINT(readability-identifier-naming)

namespace blazarr::icechunk {

using ChunkIndex = std::span<const std::uint32_t>;

// Exactly one of `bytes`, `chunk` and `location` is set.
struct ChunkRef {
  std::optional<std::string_view> bytes = {};
  // The name of a file in `chunks/`, or a URL.
  std::string chunk = {};
  std::string location = {};
  ByteRange range = {};
  std::string_view etag = {};
  // In seconds since 1970, or 0.
  std::uint32_t last_modified = 0;
};

// Immutable. Its calls throw `StoreError` for damage.
class Manifest {
 public:
  // Checks the order of the chunks, since a search would take one that is out of place for absent.
  Manifest(std::shared_ptr<const MetadataFile> file, std::string_view name);

  std::size_t size() const { return file_->size(); }

  std::optional<ChunkRef> find(std::string_view node, ChunkIndex index) const;
  // Visits the chunks whose index begins with `prefix`, in order.
  void list(std::string_view node, ChunkIndex prefix, FunctionRef<void(ChunkIndex)> visit) const;

 private:
  std::optional<Table::List> chunks_of(std::string_view node) const;
  std::string expand(std::string_view location) const;

  std::shared_ptr<const MetadataFile> file_;
  // The arrays' ids and chunks, in order.
  std::vector<std::pair<std::string_view, Table::List>> arrays_;
  bool compresses_locations_;
  std::shared_ptr<ZSTD_DDict_s> dictionary_;
};

}  // namespace blazarr::icechunk
