// Batches for a training loop: shuffled, read ahead, split over ranks, and resumable.
//
//     blazarr::Loader loader(blazarr::open_array("cells.zarr"), {.batch_size = 256});
//     for (blazarr::LoaderEpoch epoch = loader.next_epoch(); auto batch = epoch.next();)
//     train(*batch);
#pragma once

#include "blazarr/group.h"

namespace blazarr {

struct LoaderField {
  std::string name;
  /// An array or a view whose elements have a fixed size, or a group that holds a CSR matrix as
  /// AnnData stores it.
  Node source;
  Missing missing = Missing::kFill;
};

/// Fields that go together. They agree on the axes that are sampled.
using LoaderItem = std::vector<LoaderField>;

struct LoaderOptions {
  std::int64_t batch_size = 1;
  /// A sample is a box of this shape on the leading axes, with the other axes whole. Without it, a
  /// sample is one index of the first axis, which is dropped.
  Shape window = {};
  /// The windows' corners are the multiples of this. Default: `window`.
  Shape stride = {};
  /// If given, an epoch is this many windows at random corners.
  std::optional<std::int64_t> samples = {};
  bool shuffle = true;
  /// Bytes of values among which samples are mixed.
  std::uint64_t buffer = std::uint64_t{1} << 30U;
  std::uint64_t seed = 0;
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
  /// Gives only full batches, and leaves out other samples in each epoch.
  bool drop_last = false;
  /// How many batches are made before they are asked for.
  int prefetch = 2;
  /// Experimental: the CUDA device that gets the values.
  int device = kHost;
};

/// Memory that is the caller's, in C order and native byte order. It is never written again.
struct BatchArray {
  View view;
  std::shared_ptr<void> owner;
};

struct BatchField {
  /// The samples along a new first axis, or the stored values of a CSR matrix.
  BatchArray values;
  /// These are set only for a CSR matrix.
  BatchArray indices = {};
  BatchArray indptr = {};
  std::optional<std::int64_t> columns = {};
};

struct LoaderBatch {
  std::vector<BatchField> fields;
  /// int64: for each sample, its row or its corner within its item, and the item's position.
  BatchArray index;
  BatchArray item;
};

/// One loop over the data. Destroying it stops the work. Not thread-safe.
class BLAZARR_API LoaderEpoch {
 public:
  class State;

  /// Returns nothing after the last batch. A fault throws, and so does every later call.
  std::optional<LoaderBatch> next();

 private:
  friend detail::Handles;
  explicit LoaderEpoch(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Over all ranks, an epoch gives each sample once, and each rank as many batches. The order
/// depends only on the options, the epoch and the arrays' layout. Copies share their position.
/// Thread-safe.
class BLAZARR_API Loader {
 public:
  class State;

  /// Reads only the `indptr` of CSR matrices. Throws `ArgumentError`, which says what does not fit.
  Loader(const std::vector<LoaderItem>& items, const LoaderOptions& options);
  Loader(Node source, const LoaderOptions& options)
      : Loader(std::vector<LoaderItem>{{{.name = "", .source = std::move(source)}}}, options) {}

  /// The number of this rank's batches in an epoch.
  std::int64_t size() const;

  /// Starts the epoch after the last one that was started, or else goes on from where `set_epoch`
  /// or `load_state` has put the loader. Several processes may each take one of `parts` of the
  /// batches.
  LoaderEpoch next_epoch(std::int64_t part = 0, std::int64_t parts = 1) const;
  /// A position within that epoch, from `load_state`, is kept.
  void set_epoch(std::int64_t epoch) const;

  /// The position after the last batch that was given out. It is the same on all ranks.
  Json state() const;
  /// Throws `ArgumentError` for the state of a loader with other options or another layout.
  void load_state(const Json& state) const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace blazarr
