// An array seen as lanes of rows.
//
// A lane is a position on the axes before the row axis, numbered in C order. A band is the objects
// that hold one range of rows of one team of lanes: they differ only on the axes within a row.
#pragma once

#include <memory>

#include "blazarr/stream.h"
#include "engine/stored_array.h"
#include "node/dimension_names.h"
#include "node/progress_record.h"
#include "plan/plan.h"

namespace blazarr {

std::optional<std::size_t> find_axis(const DimensionNames& names, std::string_view name);
// Throws `ArgumentError` if there is none.
std::size_t row_axis(const DimensionNames& names, const std::optional<std::string>& along);

struct RowRange {
  std::int64_t first = 0;
  std::int64_t end = 0;

  std::int64_t count() const { return end - first; }
};

// Immutable. It does not limit the number of rows, which can be written before the array grows.
class RowLayout {
 public:
  static constexpr std::int64_t kEndless = std::int64_t{1} << 62U;

  RowLayout(std::shared_ptr<const StoredArray> array, std::size_t axis);

  const StoredArray& array() const { return *array_; }
  std::size_t axis() const { return axis_; }
  DimsView lane_shape() const { return DimsView(layout_.shape).first(axis_); }
  DimsView row_shape() const { return DimsView(layout_.shape).subspan(axis_ + 1); }
  std::int64_t lane_count() const { return lane_count_; }
  std::size_t row_bytes() const { return row_bytes_; }

  RowRange chunk_around(std::int64_t row) const;
  RowRange band_around(std::int64_t row) const;
  std::int64_t most_rows_in_chunk() const { return layout_.chunks[axis_].max_edge(); }
  std::int64_t most_lanes_in_chunk() const;
  // The first lane of those that share objects with `lane`.
  std::int64_t team_leader(std::int64_t lane) const;

  // Whether that many rows of its band, over all lanes, leave nothing of an object uncovered.
  bool covers_object(std::int64_t rows, DimsView object) const;
  bool has_one_lane(DimsView object) const;
  // For messages: " in lane (2,)", or nothing if there are no lanes.
  std::string in_lane(std::int64_t lane) const;

  // For rows that lie in memory one after the other, each in C order.
  Plan plan(std::int64_t lane, RowRange rows) const;

 private:
  std::shared_ptr<const StoredArray> array_;
  std::size_t axis_;
  Layout layout_;
  std::int64_t lane_count_;
  std::size_t row_bytes_;
};

}  // namespace blazarr
