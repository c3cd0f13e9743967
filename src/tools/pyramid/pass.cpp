#include "tools/pyramid/pass.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "tools/copy/blocks.h"

namespace blazarr {
namespace {

// The elements of a finer level, of `shape`, that `elements` stand for.
Box magnified(Box elements, const Shape& factors, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    elements.begin[axis] *= factors[axis];
    elements.end[axis] = static_cast<std::int64_t>(std::min<std::uint64_t>(
        saturating_multiply(elements.end[axis], factors[axis]), shape[axis]));
  }
  return elements;
}

void fill_block(MutableByteSpan values, ByteSpan element) {
  copy_bytes(element, values.data());
  for (std::size_t done = element.size(); done < values.size(); done *= 2)
    copy_bytes(values.first(std::min(done, values.size() - done)), &values[done]);
}

}  // namespace

std::uint64_t PassLevel::block_bytes() const {
  std::uint64_t bytes = array->dtype().size();
  for (std::size_t axis = 0; axis < block.size(); ++axis)
    bytes = saturating_multiply(bytes, std::min(block[axis], array->layout().shape[axis]));
  return bytes;
}

PyramidPass::PyramidPass(std::shared_ptr<const StoredArray> from, std::vector<PassLevel> levels,
                         Downsampler downsampler, std::optional<SourceChunks> source)
    : from_(std::move(from)),
      levels_(std::move(levels)),
      downsampler_(std::move(downsampler)),
      source_(std::move(source)),
      io_concurrency_(
          std::max(from_->io().requests_at_once(), levels_.back().array->io().requests_at_once())),
      block_counts_(
          cell_counts(regular_grid(levels_.back().block), levels_.back().array->layout().shape)) {
  if (!source_) return;
  const std::size_t last = levels_.size() - 1;
  blocks_ = find_blocks(block_counts_, [&](const Box& blocks) {
    return has_data(last, elements_of_blocks(last, blocks));
  });
}

Box PyramidPass::elements_of_blocks(std::size_t level, const Box& blocks) const {
  return magnified(blocks, levels_[level].block, levels_[level].array->layout().shape);
}

bool PyramidPass::has_data(std::size_t level, const Box& elements) const {
  return !source_ ||
         source_->has_any(magnified(elements, levels_[level].span, source_->array->layout().shape));
}

TaskGroup PyramidPass::tasks() const {
  const std::int64_t count = blocks_ ? std::ssize(*blocks_) : product(block_counts_);
  const double share = static_cast<double>(count) / static_cast<double>(product(block_counts_));
  const auto bytes = static_cast<double>(product(from_->layout().shape) * from_->dtype().size());
  return {.count = count,
          .bytes = static_cast<std::uint64_t>(share * bytes),
          .run = [this, owner = shared_from_this()](std::int64_t task) {
            const std::size_t last = levels_.size() - 1;
            const Dims position = cell_position(blocks_ ? (*blocks_)[task] : task, block_counts_);
            Scratch scratch;
            make(last, elements_of_blocks(last, box_at(position)), scratch);
          }};
}

std::uint64_t PyramidPass::bytes_to_make(std::size_t level) const {
  if (level > 0) return saturating_add(levels_[level - 1].block_bytes(), bytes_to_make(level - 1));
  return std::max(reading_bytes(*from_), commit_loop(*levels_.front().array).bytes_per_thread);
}

bool PyramidPass::needs_calling_thread() const {
  return from_->chain().needs_calling_thread() ||
         levels_.back().array->chain().needs_calling_thread();
}

std::string PyramidPass::description() const {
  return fmt::format("{} {} {} {}", levels_.size(), format_shape(levels_.front().block),
                     format_shape(max_edges(levels_.back().array->layout().objects)),
                     tasks().count);
}

const std::byte* PyramidPass::make(std::size_t level, const Box& elements, Scratch& scratch) const {
  const StoredArray& array = *levels_[level].array;
  const MutableByteSpan values = scratch.reserve(product(elements.shape()) * array.dtype().size());
  if (level == 0) {
    read_block(*from_, elements, array.dtype(), values);
  } else {
    shrink_above(level, elements, values);
  }
  if (&array != from_.get()) {
    write_block(array, elements, values.data(),
                [&](const Box& object) { return has_data(level, object); });
  }
  return values.data();
}

void PyramidPass::shrink_above(std::size_t level, const Box& elements,
                               MutableByteSpan values) const {
  const StoredArray& array = *levels_[level].array;
  const Shape& factors = levels_[level].factors;
  const PassLevel& above = levels_[level - 1];
  const Box blocks = cells_of(magnified(elements, factors, above.array->layout().shape),
                              regular_grid(above.block));
  if (source_) fill_block(values, bytes_of(array.chain().decoded_format().fill_value));
  const auto shrink = [&](std::int64_t number, std::int64_t) {
    Dims position = cell_position(number, blocks.shape());
    std::ranges::transform(position, blocks.begin, position.begin(), std::plus());
    const Box block = elements_of_blocks(level - 1, box_at(position));
    if (!has_data(level - 1, block)) return;
    Scratch scratch;
    const std::byte* made = make(level - 1, block, scratch);
    Dims corner = block.begin;
    std::ranges::transform(corner, factors, corner.begin(), std::divides());
    const CpuTurn turn;
    downsampler_.apply(made, block.shape(), factors,
                       &values[elements.number_of(corner) * array.dtype().size()],
                       elements.shape());
  };
  parallel_for(product(blocks.shape()),
               {.bytes_per_thread = bytes_to_make(level), .io_concurrency = io_concurrency_},
               shrink);
}

}  // namespace blazarr
