// A stream's progress record: the document that counts the committed rows of each lane.
// docs/formats.md specifies its format.
//
// The record never counts a row that cannot be read, even after a kill or a power cut. Its epoch is
// a random token that changes whenever rows are erased. Each party keeps this order:
//
// A writer (stream/progress.h)
//   1. Before a lane takes its first row, the writer commits the record, creating it if it is
//      absent, and remembers the epoch. If an earlier run counted rows that the lane will write
//      again, this commit lowers that count, and is synced.
//   2. It commits rows to their chunks or shards, in any order. Before each such merge, and before
//      growing the array, it checks the epoch. If that has changed, all its later writes fail.
//   3. It takes each lane's count: the stored rows up to the first gap.
//   4. It syncs the files and folders that hold those rows.
//   5. It grows the array to hold the rows, if it is to grow.
//   6. It commits the counts of its own lanes, if the epoch is the same and the array has not
//      shrunk. Other lanes may be another process's, and keep their counts.
//
// Shrinking lowers the counts, changes the epoch and syncs the record before it erases any row.
// Erasing or overwriting the array erases the record first.
//
// A reader reads the record before the array's shape, so that the shape holds the counted rows.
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
// Returns nothing if `position` is outside `lane_shape`.
std::optional<std::int64_t> lane_number(DimsView position, DimsView lane_shape);

struct ProgressRecord {
  // A new record, with no lanes and a new epoch.
  static ProgressRecord start(std::size_t axis);

  // The count of each lane of an array of `shape`, in C order, limited to the array's length.
  std::vector<std::int64_t> counts_within(const Shape& shape) const;

  std::string epoch;
  std::size_t axis = 0;
  // The count of each lane, by its position.
  std::map<Shape, std::int64_t> rows;
};

// Whether a damaged record is a `MetadataError`, or counts as absent. A record of another version
// is always an `UnsupportedError`.
enum class IfDamaged : std::uint8_t { kThrow, kIgnore };

std::optional<ProgressRecord> read_progress(const StoredArray& array, IfDamaged if_damaged);

// Throws `ArgumentError` if the array has chunks and no record: a resumed run would overwrite them.
void check_resumable(const StoredArray& array);

// Whether there is a record with that epoch. Usually only the record's first bytes are read.
bool has_epoch(const StoredArray& array, const std::string& epoch);

// Changes the record by a conditional commit, and calls `edit` again after a conflict. `edit` is
// given nothing if the record is absent or damaged. If it leaves nothing, the record is erased.
void edit_progress(const StoredArray& array,
                   FunctionRef<void(std::optional<ProgressRecord>&)> edit);

// Stops counting the rows that lie outside `shape`. Call it before they are erased.
void cut_progress(const StoredArray& array, const Shape& shape);

}  // namespace blazarr
