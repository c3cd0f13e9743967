// Which elements of an array to read or write. The rules are NumPy's.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "blazarr/common.h"

namespace blazarr {

/// `start:stop:step`. `Slice{}` is a whole axis. Negative bounds count from the end.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

/// `...`: as many whole axes as the other indices leave.
struct Ellipsis {};

/// `None`: an axis of length one in the result.
struct NewAxis {};

/// An array of positions. It borrows them, until the read or write has started.
struct Indices {
  const std::int64_t* data = nullptr;
  Shape shape = {};
  /// In elements. Empty means C order without gaps.
  Shape strides = {};

  static Indices of(std::span<const std::int64_t> list) {
    return {.data = list.data(), .shape = {std::ssize(list)}};
  }
};

/// Picks the elements whose byte is not zero, over as many axes as it has. Borrowed, in C order.
struct Mask {
  const std::uint8_t* data = nullptr;
  Shape shape = {};
};

using Index = std::variant<std::int64_t, Slice, Ellipsis, NewAxis, Indices, Mask>;

/// `{3, Slice{0, 10}}` is NumPy's `[3, 0:10]`, and `{}` is the whole array.
struct Selection {
  enum class Mode : std::uint8_t {
    kNumpy,       ///< index arrays are broadcast together, and pick points
    kOrthogonal,  ///< each index array or mask has one axis, and picks along it alone
    kBlocks,      ///< integers and slices count chunks (shards, if there are any)
  };

  Selection() = default;
  Selection(std::initializer_list<Index> list) : indices(list) {}
  explicit Selection(std::vector<Index> list, Mode how = Mode::kNumpy)
      : indices(std::move(list)), mode(how) {}

  static Selection orthogonal(std::vector<Index> list) {
    return Selection(std::move(list), Mode::kOrthogonal);
  }
  static Selection blocks(std::vector<Index> list) {
    return Selection(std::move(list), Mode::kBlocks);
  }
  /// By dimension name, orthogonally. The other axes are taken whole.
  static Selection named(std::vector<std::pair<std::string, Index>> list) {
    Selection selection({}, Mode::kOrthogonal);
    for (auto& [name, index] : list) {
      selection.names.push_back(std::move(name));
      selection.indices.push_back(std::move(index));
    }
    return selection;
  }

  std::vector<Index> indices;
  Mode mode = Mode::kNumpy;
  /// If not empty, the dimension that each index is for.
  std::vector<std::string> names;
};

}  // namespace blazarr
