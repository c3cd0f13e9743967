// Copying arrays and hierarchies, into another layout if that is wanted.
//
//     blazarr::copy("maps.zarr", "series.zarr", {.chunks = blazarr::Edges{{-1, 32, 32}}});
#pragma once

#include "blazarr/group.h"
#include "blazarr/progress.h"

namespace blazarr {

/// The shape of a chunk or shard, for the arrays that it fits. The others keep theirs.
struct Edges {
  static constexpr std::int64_t kWholeAxis = -1;

  /// One for each axis. With none, chunks are guessed, and there are no shards.
  Shape lengths = {};
  /// If not empty, the dimension that each length is for. Other axes keep their length.
  std::vector<std::string> names = {};
  /// Whether the one length is for every axis of every array.
  bool every_axis = false;
};

/// What is left out stays as it is in the source.
struct CopyOptions {
  std::optional<Edges> chunks = {};
  std::optional<Edges> shards = {};
  /// Codecs as in `ArrayOptions`.
  std::optional<std::vector<Json>> filters = {};
  std::optional<std::vector<Json>> compressors = {};
  std::optional<int> zarr_format = {};
  /// Erases the array or group that is at the target.
  bool overwrite = false;
  /// Continues an unfinished copy of the same source with the same options, if one is there.
  bool resume = false;
  /// Bytes for data in flight. If left out: the `memory` setting.
  std::optional<std::uint64_t> memory = {};
  ProgressCallback progress = {};
};

/// Copies an array, or a group with all that is below it. Either side may be a local `.npy` file.
///
/// The target cannot be opened until it is whole. Chunks whose encoding stays are not decoded, and
/// absent ones stay absent. A zip store that is the target must be closed afterwards. A local
/// folder inside a hierarchy joins it, and the consolidated metadata above it is updated.
///
/// Throws `NodeExistsError` if the target is taken, and `ArgumentError` if it overlaps the source
/// or holds another copy than the one to resume. All options are checked before anything is erased.
BLAZARR_API void copy(const Location& source, const Location& target,
                      const CopyOptions& options = {});

/// Copies an open array. The copy of a view holds the view's values, with no filters and the
/// default compressor unless the options name some.
BLAZARR_API void copy(const Array& source, const Location& target, const CopyOptions& options = {});

}  // namespace blazarr
