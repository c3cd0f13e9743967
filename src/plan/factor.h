// One factor of a selection, cut at chunk boundaries. A factor is a range, a set of points or a
// mask, and a selection is the Cartesian product of its factors.
#pragma once

#include <memory>
#include <vector>

#include "kernel/piece.h"
#include "plan/resolve_selection.h"
#include "runtime/buffer.h"

namespace blazarr {

// How much of a chunk a piece covers, from the least to the most.
enum class Coverage : std::uint8_t {
  kPart,
  kWithinShape,  // all but what lies past the array's edge
  kWhole,
};

// A piece, and the chunk that it lies in.
struct Placement {
  // The chunk's position in the grid of chunks, its shape, and its strides in bytes.
  Dims position;
  Dims shape;
  Dims strides;
  Piece piece;
  // The memory that the piece's lists of offsets point to.
  std::vector<Buffer<std::int64_t>> lists;
};

// A cell is what a factor selects within one chunk. Cells are numbered object by object (see
// `Layout::objects`), and within an object in the grid's C order.
class Factor {
 public:
  virtual ~Factor() = default;

  virtual std::int64_t object_count() const = 0;
  // The number of the object's first cell. Given `object_count()`, it returns the number of cells.
  virtual std::int64_t first_cell(std::int64_t object) const = 0;

  // Sets the position of the cell's chunk, on this factor's axes.
  virtual void locate(std::int64_t cell, Dims& position) const = 0;
  // Adds the cell's loop to the piece. The rest of the placement must already be set.
  virtual void add_to_piece(std::int64_t cell, Placement& placement) const = 0;
  virtual Coverage coverage(std::int64_t cell, const Placement& placement) const = 0;
};

// `user_strides` are in bytes, for each axis of the result.
std::unique_ptr<Factor> make_range_factor(const Layout& layout, const Range& range,
                                          DimsView user_strides);

// Keeps no pointer to the coordinates. Throws `IndexError`.
std::unique_ptr<Factor> make_point_factor(const Layout& layout, const PointSet& points,
                                          DimsView result_shape, DimsView user_strides);

std::unique_ptr<Factor> make_mask_factor(const Layout& layout, const MaskedAxes& mask,
                                         DimsView user_strides);

}  // namespace blazarr
