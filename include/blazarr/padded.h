// Items of different sizes, some perhaps unreadable, all read at one shape.
//
//     blazarr::PaddedReader reader({"obs0.zarr", "obs1.zarr"}, {.fields = {"signal"}});
//     blazarr::PaddedItem item = reader.read(1);
//     std::span<float> signal = item.fields[0].values<float>();
#pragma once

#include <exception>
#include <filesystem>
#include <map>

#include "blazarr/group.h"

namespace blazarr {

/// One array of an item. The name is empty where the item is itself an array.
struct Structure {
  std::string name = {};
  Shape shape = {};
  DataType dtype = {};
};

/// What follows an item's values along each axis.
struct Pad {
  enum class Mode : std::uint8_t {
    kConstant,
    kEdge,    ///< the last value again
    kLinear,  ///< onwards from the last value, at the mean step; integers stop at their limits
  };

  Mode mode = Mode::kConstant;
  /// Cast to the field's type as NumPy casts it.
  double value = 0;
  /// If not empty, it replaces `value`: the bytes of one element, in native byte order.
  std::string element = {};
};

/// An array or a group, open or not. What is not open is opened anew for each read.
struct PaddedInput {
  // NOLINTBEGIN(google-explicit-constructor): so that a list of paths or handles converts
  PaddedInput(Array array) : where(std::move(array)) {}
  PaddedInput(Group group) : where(std::move(group)) {}
  PaddedInput(Location location) : where(std::move(location)) {}
  PaddedInput(std::filesystem::path file)
      : where(std::in_place_type<std::filesystem::path>, std::move(file)) {}
  PaddedInput(const char* file) : PaddedInput(std::filesystem::path(file)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Array, Group, Location, std::filesystem::path> where;
  /// With `kRaise`, an absent chunk makes the item invalid.
  Missing missing = Missing::kFill;
};

struct PaddedOptions {
  /// The arrays to read of each group. If empty: those that at least half of the groups have.
  std::vector<std::string> fields = {};
  Pad pad = {};
  /// For the fields that are not padded with `pad`.
  std::map<std::string, Pad> field_pads = {};
  /// How many of the coming items are read in the background, in up to half the memory budget.
  int prefetch = 2;
  /// Each item's fields, so that nothing is probed. An item with none is left out of the sizes.
  std::optional<std::vector<std::vector<Structure>>> structures = {};
  /// Items that are never opened.
  std::vector<std::int64_t> known_failures = {};
  /// Experimental: the CUDA device whose memory gets the data.
  int device = kHost;
};

struct PaddedField {
  /// In C order without gaps, and in native byte order. The reader never touches it again.
  View data;
  /// Keeps `data` alive. On a device, all work on it must have finished when the last owner goes.
  std::shared_ptr<void> owner;
  /// How many elements at the end of each axis are padding. In a batch, item after item.
  std::vector<std::int32_t> padding;

  /// Throws `ArgumentError` unless `T` matches the type.
  template <class T>
  std::span<T> values() const {
    if (data.dtype != DataType::of<T>()) throw ArgumentError("the field is " + data.dtype.name());
    std::size_t count = 1;
    for (const std::int64_t length : data.shape) count *= length;
    return {static_cast<T*>(data.data), count};
  }
};

/// How the reading of one item went.
struct PaddedOutcome {
  /// Why the item is filler: zeros, with no padding.
  std::exception_ptr failure;
  double seconds = 0;

  bool valid() const { return !failure; }
};

struct PaddedItem {
  /// In the order of `out_structure()`.
  std::vector<PaddedField> fields;
  PaddedOutcome outcome;
};

struct PaddedBatch {
  /// With a first axis for the items.
  std::vector<PaddedField> fields;
  std::vector<PaddedOutcome> outcomes;
};

/// Reads items, each padded to the largest shape. Copies share it, and it is thread-safe.
class BLAZARR_API PaddedReader {
 public:
  class State;

  /// Probes the items, in parallel. Throws `ArgumentError` if none can be probed, or if they differ
  /// in a field's type or rank.
  explicit PaddedReader(std::vector<PaddedInput> items, const PaddedOptions& options = {});

  std::int64_t count() const;
  /// Each field, at its largest size on each axis.
  const std::vector<Structure>& out_structure() const;
  /// The size of all items, before padding.
  std::uint64_t total_nbytes() const;

  /// A negative index counts from the end. An item that cannot be read gives filler. Throws
  /// `IndexError`, and `ArgumentError` for an item that does not fit `out_structure()`.
  PaddedItem read(std::int64_t index) const;
  PaddedBatch read_batch(std::span<const std::int64_t> indices) const;
  /// An invalid item of zeros, made without any I/O.
  PaddedItem read_filler() const;

  /// Why each failed item last failed.
  std::map<std::int64_t, std::exception_ptr> failures() const;
  /// Forgets all but the known failures and the failed probes.
  void reset_failures() const;

 private:
  friend detail::Handles;
  explicit PaddedReader(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace blazarr
