// Finding out whether a store is whole.
//
//     if (!blazarr::verify("ocean.zarr").ok) return 1;
#pragma once

#include "blazarr/group.h"
#include "blazarr/progress.h"

namespace blazarr {

struct VerifyOptions {
  /// Whether an absent chunk is a fault. Zarr allows it: it reads as the fill value.
  bool require_all = false;
  ProgressCallback progress = {};
};

struct Finding {
  /// From the store's root.
  std::string key;
  std::string reason;
};

/// Every list is sorted.
struct VerifyReport {
  /// The most keys that `missing` lists.
  static constexpr std::size_t kMaxMissing = 100'000;

  /// False if anything is corrupt, unreadable or stale, or a stray key is a chunk under a name that
  /// no reader looks for. With `require_all`, also if a chunk is missing.
  bool ok = true;
  /// Chunks, shards and documents that do not decode.
  std::vector<Finding> corrupt = {};
  /// What could not be checked: the store failed, or it needs a codec or type that is not known.
  std::vector<Finding> unreadable = {};
  /// The nodes that the consolidated metadata describes wrongly, or leaves out.
  std::vector<Finding> stale = {};
  /// Keys that belong to no array or group, and what killed writers left.
  std::vector<Finding> stray = {};
  /// The keys of absent chunks and shards. With `require_all`, also of shards that lack a chunk.
  std::vector<std::string> missing = {};
  /// The paths of arrays that have chunks with no checksum, in which damage may pass unseen.
  std::vector<std::string> without_checksums = {};

  /// Whether the store can list its keys. If not, stray ones cannot be found.
  bool listed = true;
  std::int64_t arrays = 0;
  /// These count the chunks inside shards.
  std::int64_t chunks_decoded = 0;
  std::int64_t chunks_missing = 0;
};

/// Decodes every chunk of an array, or of all the arrays below a group, and changes nothing. Throws
/// `NodeNotFoundError` if there is neither.
BLAZARR_API VerifyReport verify(const Location& location, const VerifyOptions& options = {});

/// Calls `visit` with the grid position of each of the array's stored chunks, or of its shards if
/// there are any, in C order. False if the store cannot list its keys.
BLAZARR_API bool list_stored(const Array& array,
                             const std::function<void(std::span<const std::int64_t>)>& visit);

}  // namespace blazarr
