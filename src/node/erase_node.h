// Erases arrays and groups, and nothing else: other files in their folders stay.
//
// After a kill at any point, each array is whole or absent, and erasing again finishes the job:
// 1. The node leaves the consolidated metadata of the groups above it.
// 2. A group loses its members, and then its documents.
// 3. An array gets the marker `kErasingKey`, then loses its documents, its chunks and the marker.
#pragma once

#include <string_view>

#include "blazarr/store.h"

namespace blazarr {

inline constexpr std::string_view kErasingKey = ".blazarr-erasing";

// The keys and folders that are directly in a folder.
struct FolderContents {
  FolderContents(Store& store, std::string_view path) : listing(store.list_folder(path)) {}

  bool has(std::string_view key) const;
  // Whether an erasure has begun and not ended.
  bool is_half_erased() const { return has(kErasingKey); }
  // Whether any of the keys is metadata, or an erasure's marker.
  bool is_zarr() const;

  FolderListing listing;
};

// Whether a key or folder of that name could be, or hold, a chunk.
bool is_chunk_name(std::string_view name);
// Whether Zarr or this library has its own use for a key of that name.
bool is_reserved_name(std::string_view name);

// Looks at every depth, but not into staging folders.
bool has_any_key(Store& store, std::string_view folder);

// What becomes of a node that is being built in the staging folder to replace the erased one.
enum class Staged : std::uint8_t { kErase, kKeep };

// Erases a node but leaves its folder, for a new node to take.
void clear_node(Store& store, std::string_view path, Staged staged = Staged::kErase);

// Erases a node and removes its folder, if nothing else is in it.
void erase_node(Store& store, std::string_view path);

}  // namespace blazarr
