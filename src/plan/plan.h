// A selection as pieces of chunks, grouped by the object that stores them. It does no I/O, and is
// lazy: objects and pieces are numbered, and worked out when they are asked for.
#pragma once

#include <memory>
#include <vector>

#include "plan/factor.h"

namespace blazarr {

class Plan {
 public:
  class Object;

  // `layout` must outlive the plan. `user_strides` are in bytes, for each axis of the result.
  // Throws `IndexError` for a point that is out of bounds.
  Plan(const Layout& layout, const ResolvedSelection& selection, DimsView user_strides);

  std::int64_t object_count() const { return object_count_; }
  std::int64_t piece_count() const { return piece_count_; }
  bool has_points() const { return has_points_; }
  Object object(std::int64_t number) const;

 private:
  const Layout& layout_;
  std::vector<std::unique_ptr<Factor>> factors_;
  std::int64_t object_count_ = 0;
  std::int64_t piece_count_ = 0;
  bool has_points_;
};

// The part of a plan that lies in one object: one piece for each chunk that it touches.
class Plan::Object {
 public:
  Object(const Plan& plan, std::int64_t number);

  // The object's position in the grid of objects.
  const Dims& position() const { return position_; }
  std::int64_t piece_count() const { return piece_count_; }
  // How much of the object all the pieces together cover.
  Coverage coverage() const;

  // The position of a piece's chunk in the grid of chunks.
  Dims chunk(std::int64_t piece) const;
  // The place of a piece's chunk in its shard, counted in C order.
  std::int64_t slot(std::int64_t piece) const;
  void place(std::int64_t piece, Placement& placement) const;
  Coverage coverage(std::int64_t piece, const Placement& placement) const;

 private:
  using PerFactor = InlineVector<std::int64_t, kMaxRank + 1>;

  PerFactor cells_of(std::int64_t piece) const;
  void locate(const PerFactor& cells, Dims& chunk) const;

  const Plan& plan_;
  PerFactor first_cells_;
  PerFactor cell_counts_;
  Dims position_;
  std::int64_t piece_count_ = 1;
};

}  // namespace blazarr
