// Keeps a copy from writing into its source, or erasing it.
#pragma once

#include <filesystem>

#include "blazarr/group.h"
#include "tools/scan/stored_chunks.h"

namespace blazarr {

// Returns a name for a folder that is the same in every process, as far as the store has such a
// name. It ends in `/`.
std::string address_of(const Store& store, std::string_view path);

// The checks throw `ArgumentError`.
class OverlapGuard {
 public:
  explicit OverlapGuard(const Location& target);

  // Refuses a node that contains the target, is inside it, or is reached through a link in it.
  void check_node(const Store& store, std::string_view path) const;
  // Refuses chunks and documents that are links into the target, as `cp -rs` makes them.
  void check_keys(const StoredArray& array, const StoredChunks& stored_chunks) const;

 private:
  void check_links(const std::filesystem::path& file) const;
  [[noreturn]] void refuse(std::string_view source) const;

  Location target_;
  std::string address_;
  std::string identity_;
};

}  // namespace blazarr
