// An array seen as lanes of rows.
//
// A lane is a position on the axes before the row axis, numbered in C order. A lane group is the
// lanes that share objects (chunks or shards). A band is the objects that hold one range of rows of
// one lane group: they differ only on the axes within a row.
#pragma once

#include <memory>

#include "blazarr/stream.h"
#include "engine/stored_array.h"
#include "node/dimension_names.h"
#include "node/progress_record.h"
#include "plan/plan.h"

namespace blazarr {

std::optional<std::size_t> find_axis(const DimensionNames& names, std::string_view name);
// The axis that counts rows: the one named `along`, or the default. Throws `ArgumentError` if the
// array has no such axis.
std::size_t row_axis(const DimensionNames& names, const std::optional<std::string>& along);

struct RowRange {
  std::int64_t first = 0;
  std::int64_t end = 0;

  std::int64_t count() const { return end - first; }
};

// Immutable. It does not limit the number of rows, which can be written before the array grows.
class RowLayout {
 public:
  static constexpr std::int64_t kUnbounded = std::int64_t{1} << 62U;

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
  std::int64_t first_lane_in_group(std::int64_t lane) const;

  // Whether `rows` rows of the object's band, counted over all lanes, cover the whole object.
  bool covers_object(std::int64_t rows, DimsView object) const;
  bool has_one_lane(DimsView object) const;
  // For messages: " in lane (2,)", or nothing if there are no lanes.
  std::string in_lane(std::int64_t lane) const;

  // Plans a write of rows that lie in memory one after the other, each in C order.
  Plan plan(std::int64_t lane, RowRange rows) const;

 private:
  std::shared_ptr<const StoredArray> array_;
  std::size_t axis_;
  Layout layout_;
  std::int64_t lane_count_;
  std::size_t row_bytes_;
};

}  // namespace blazarr
