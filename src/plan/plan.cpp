#include "plan/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "plan/point_locator.h"

namespace blazarr {

Plan::Plan(const Layout& layout, const ResolvedSelection& selection, DimsView user_strides)
    : layout_(layout), has_points_(!selection.point_sets.empty() || selection.mask) {
  const trace::Span span(trace::Stage::kPlan);
  const bool empty = product(selection.shape) == 0;
  factors_.reserve(selection.ranges.size() + selection.point_sets.size());
  // Points are checked even if another axis leaves nothing selected.
  for (const PointSet& points : selection.point_sets) {
    if (product(along_set(points, selection.shape)) == 0) continue;
    factors_.push_back(make_point_factor(layout, points, selection.shape, user_strides));
  }
  if (empty) return;
  if (selection.mask) factors_.push_back(make_mask_factor(layout, *selection.mask, user_strides));
  for (const Range& range : selection.ranges) {
    factors_.push_back(make_range_factor(layout, range, user_strides));
  }
  object_count_ = piece_count_ = 1;
  for (const auto& factor : factors_) {
    object_count_ *= factor->object_count();
    piece_count_ *= factor->first_cell(factor->object_count());
  }
}

Plan::Object Plan::object(std::int64_t number) const { return {*this, number}; }

Plan::Object::Object(const Plan& plan, std::int64_t number)
    : plan_(plan), first_cells_(plan.factors_.size()), cell_counts_(plan.factors_.size()) {
  for (std::size_t i = plan.factors_.size(); i-- > 0;) {
    const Factor& factor = *plan.factors_[i];
    const std::int64_t objects = factor.object_count();
    first_cells_[i] = factor.first_cell(number % objects);
    cell_counts_[i] = factor.first_cell(number % objects + 1) - first_cells_[i];
    piece_count_ *= cell_counts_[i];
    number /= objects;
  }
  const Layout& layout = plan.layout_;
  locate(first_cells_, position_);
  for (std::size_t axis = 0; axis < position_.size(); ++axis) {
    position_[axis] = layout.objects[axis].chunk_of(layout.chunks[axis].start(position_[axis]));
  }
}

Coverage Plan::Object::coverage() const {
  const Layout& layout = plan_.layout_;
  std::int64_t all_chunks = 1;
  std::int64_t within_shape = 1;
  for (std::size_t axis = 0; axis < position_.size(); ++axis) {
    const std::int64_t start = layout.objects[axis].start(position_[axis]);
    const std::int64_t end = start + layout.objects[axis].edge(position_[axis]);
    const AxisGrid& chunks = layout.chunks[axis];
    all_chunks *= chunks.count(end) - chunks.chunk_of(start);
    within_shape *= chunks.count(std::min(end, layout.shape[axis])) - chunks.chunk_of(start);
  }
  Coverage least = piece_count_ == all_chunks     ? Coverage::kWhole
                   : piece_count_ == within_shape ? Coverage::kWithinShape
                                                  : Coverage::kPart;
  Placement placement;
  for (std::int64_t piece = 0; piece < piece_count_ && least != Coverage::kPart; ++piece) {
    place(piece, placement);
    least = std::min(least, coverage(piece, placement));
  }
  return least;
}

Dims Plan::Object::chunk(std::int64_t piece) const {
  Dims position;
  locate(cells_of(piece), position);
  return position;
}

std::int64_t Plan::Object::slot(std::int64_t piece) const {
  const Layout& layout = plan_.layout_;
  const Dims chunk = this->chunk(piece);
  std::int64_t slot = 0;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    const AxisGrid& objects = layout.objects[axis];
    const AxisGrid& chunks = layout.chunks[axis];
    slot = slot * (objects.edge(position_[axis]) / chunks.edge(chunk[axis])) + chunk[axis] -
           chunks.chunk_of(objects.start(position_[axis]));
  }
  return slot;
}

void Plan::Object::place(std::int64_t piece, Placement& placement) const {
  const Layout& layout = plan_.layout_;
  const PerFactor cells = cells_of(piece);
  locate(cells, placement.position);
  placement.shape.clear();
  for (std::size_t axis = 0; axis < position_.size(); ++axis) {
    placement.shape.push_back(layout.chunks[axis].edge(placement.position[axis]));
  }
  placement.strides = dense_strides(placement.shape, static_cast<std::int64_t>(layout.item_size),
                                    layout.axis_order);
  placement.lists.clear();
  placement.piece = Piece::element(layout.item_size);
  for (std::size_t i = 0; i < cells.size(); ++i)
    plan_.factors_[i]->add_to_piece(cells[i], placement);
  placement.piece.simplify();
}

Coverage Plan::Object::coverage(std::int64_t piece, const Placement& placement) const {
  const PerFactor cells = cells_of(piece);
  Coverage least = Coverage::kWhole;
  for (std::size_t i = cells.size(); i-- > 0 && least != Coverage::kPart;) {
    least = std::min(least, plan_.factors_[i]->coverage(cells[i], placement));
  }
  return least;
}

Plan::Object::PerFactor Plan::Object::cells_of(std::int64_t piece) const {
  PerFactor cells = first_cells_;
  for (std::size_t i = cells.size(); i-- > 0 && piece > 0;) {
    cells[i] += piece % cell_counts_[i];
    piece /= cell_counts_[i];
  }
  return cells;
}

void Plan::Object::locate(const PerFactor& cells, Dims& chunk) const {
  chunk = Dims(plan_.layout_.shape.size());
  for (std::size_t i = 0; i < cells.size(); ++i) plan_.factors_[i]->locate(cells[i], chunk);
}

}  // namespace blazarr
