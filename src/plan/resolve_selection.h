// Applies NumPy's indexing rules: a selection becomes a product of independent factors.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "blazarr/selection.h"
#include "plan/layout.h"

namespace blazarr {

// `count` evenly spaced indices along one axis.
struct Range {
  std::size_t axis = 0;
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 1;
  // Empty for an integer index, which leaves no axis in the result.
  std::optional<std::size_t> result_axis = {};
};

// An index along `axis` for each point of a set. The indices are unchecked, and may be negative.
struct Coordinates {
  std::size_t axis = 0;
  const std::int64_t* data = nullptr;
  // A stride, in elements, for each of the set's result axes.
  Shape strides = {};
};

// Points that vary together, one for each element of a box of the result's axes. A list of indices
// has one array of coordinates; a set with none just repeats what the other factors select.
struct PointSet {
  std::vector<Coordinates> coordinates;
  std::vector<std::size_t> result_axes;
};

// A mask over `rank` axes that is a selection's only array, and so needs no coordinates.
struct MaskedAxes {
  std::size_t first_axis = 0;
  std::size_t rank = 0;
  std::size_t result_axis = 0;
  // A copy of the mask, so that it cannot change between counting its elements and listing them.
  std::shared_ptr<const std::vector<std::uint8_t>> flags;
};

// How many of the flags are not zero.
std::int64_t count_set(std::span<const std::uint8_t> flags);

// Each axis of the array is in exactly one factor, unless the result is empty.
struct ResolvedSelection {
  Shape shape;
  std::vector<Range> ranges;
  std::vector<PointSet> point_sets;
  // Owns the coordinates that masks other than `mask` were turned into. The coordinates of index
  // arrays are borrowed from the caller.
  std::vector<std::vector<std::int64_t>> owned;
  std::optional<MaskedAxes> mask = {};
};

// Throws `IndexError`.
ResolvedSelection resolve(const Selection& selection, const Layout& layout,
                          std::span<const std::optional<std::string>> dimension_names);

[[noreturn]] void throw_out_of_bounds(std::int64_t index, std::size_t axis, std::int64_t length);

}  // namespace blazarr
