// Erases arrays and groups, and nothing else: other files in their folders stay.
//
// Whenever a kill comes, each array is whole or absent, and erasing again finishes the job. An
// array first gets a marker, then loses its documents, its chunks and at last the marker. A group
// loses its members before its documents. Before all that, the node leaves every summary.
#pragma once

#include <string_view>

#include "blazarr/store.h"

namespace blazarr {

inline constexpr std::string_view kErasingKey = ".blazarr-erasing";

// What a folder has directly in it.
struct FolderContents {
  FolderContents(Store& store, std::string_view path);

  bool has(std::string_view key) const;
  // Whether an erasure has begun and not ended.
  bool is_half_erased() const;
  // Whether any of the keys is metadata, or an erasure's marker.
  bool is_zarr() const;

  FolderListing listing;
};

// Whether a key or folder of that name could be, or hold, a chunk.
bool is_chunk_name(std::string_view name);
// Whether Zarr or this library has its own use for a key of that name.
bool is_reserved_name(std::string_view name);

// Whether there is any key at any depth, but for those of a staged node.
bool holds_keys(Store& store, std::string_view folder);

// Makes room for a new node, and so leaves the folder itself. A node that was being built to
// replace the old one goes too, unless that is the new node.
enum class Staged : std::uint8_t { kErase, kKeep };
void clear_node(Store& store, std::string_view path, Staged staged = Staged::kErase);

// Also removes the folder, if nothing else is in it.
void erase_node(Store& store, std::string_view path);

}  // namespace blazarr
