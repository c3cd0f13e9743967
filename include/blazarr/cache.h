// Keeping decoded chunks in memory.
//
//     blazarr::Array array = blazarr::open_array("ocean.zarr").with_cache(blazarr::Cache(1 << 30));
#pragma once

#include <filesystem>
#include <memory>

#include "blazarr/common.h"

namespace blazarr {

/// Decoded chunks of any number of arrays, within a limit. Copies share it, and it is thread-safe.
///
/// Reads through a cache see this process's writes at once, and other processes' after `refresh()`.
/// Chunks that were used again outlast those used once, so a scan does not flush what is hot.
class BLAZARR_API Cache {
 public:
  class State;

  /// Memory is taken as chunks arrive.
  explicit Cache(std::uint64_t max_bytes);
  /// Also keeps the bytes of remote stores in `folder`, for later runs and other processes of this
  /// user. An object is checked against the server's version once for each store, and again after
  /// `refresh()`. Throws `StoreError` if the folder cannot be used.
  Cache(std::uint64_t max_bytes, const std::filesystem::path& folder, std::uint64_t folder_bytes);

  std::uint64_t max_bytes() const;
  /// The memory that its chunks take now.
  std::uint64_t bytes() const;
  /// Forgets every chunk in memory.
  void clear() const;

 private:
  friend detail::Handles;

  std::shared_ptr<State> state_;
};

}  // namespace blazarr
