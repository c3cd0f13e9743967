// The document that says how many rows of each lane are stored. docs/streaming.md specifies it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/function_ref.h"
#include "engine/stored_array.h"

namespace blazarr {

inline constexpr std::string_view kProgressKey = ".blazarr-progress";

// A lane is a position on the axes before the row axis. Lanes are numbered in C order.
// Throws `LimitError` if there are too many to keep track of.
std::int64_t count_lanes(DimsView lane_shape);
Shape lane_position(std::int64_t lane, DimsView lane_shape);
// Nothing if it is outside.
std::optional<std::int64_t> lane_number(DimsView position, DimsView lane_shape);

struct ProgressRecord {
  // With no lanes, and an epoch of its own.
  static ProgressRecord start(std::size_t axis);

  // For each lane of an array of `shape`, in C order. None is over the array's length.
  std::vector<std::int64_t> counts_within(const Shape& shape) const;

  // Changes when rows are erased, which tells a live writer that what it knows no longer holds.
  std::string epoch;
  std::size_t axis = 0;
  // By the lane's position.
  std::map<Shape, std::int64_t> rows;
};

// Whether a damaged record is a `MetadataError`, or counts as absent. One of a later version is
// always an `UnsupportedError`.
enum class IfDamaged : std::uint8_t { kThrow, kIgnore };

std::optional<ProgressRecord> read_progress(const StoredArray& array, IfDamaged if_damaged);

// Whether there is a record with that epoch. It seldom takes longer for more lanes.
bool has_epoch(const StoredArray& array, const std::string& epoch);

// A conditional commit, as `edit_document` is. `edit` is given nothing if the record is absent or
// damaged, and what it leaves is stored.
void edit_progress(const StoredArray& array,
                   FunctionRef<void(std::optional<ProgressRecord>&)> edit);

// Takes out the rows that lie outside `shape`. Call it before they are erased.
void cut_progress(const StoredArray& array, const Shape& shape);

}  // namespace blazarr
