#include "tools/copy/step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/arithmetic.h"
#include "base/text.h"
#include "engine/first_read.h"
#include "engine/read/read.h"
#include "engine/read/scatter.h"
#include "kernel/byte_swap.h"
#include "store/snapshot_input.h"
#include "tools/copy/object_edits.h"

namespace blazarr {
namespace {

std::uint64_t object_bytes(const StoredArray& array) {
  return saturating_multiply(product(max_edges(array.layout().objects)), element_bytes(array));
}

}  // namespace

Step::Step(Payload payload, std::shared_ptr<const StoredArray> from,
           std::shared_ptr<const StoredArray> to, DimsView block,
           std::optional<SourceChunks> source_chunks, std::uint64_t memory)
    : payload_(payload),
      from_(std::move(from)),
      to_(std::move(to)),
      block_(block),
      source_chunks_(std::move(source_chunks)),
      part_bytes_(
          std::clamp(memory / 16, 64 * kKiB, std::min(from_->io().request_bytes(), 8 * kMiB))),
      block_bytes_(element_bytes(*to_)),
      block_counts_(cell_counts(to_->layout().objects, to_->layout().shape)) {
  const Layout& layout = to_->layout();
  for (std::size_t axis = 0; axis < block_.size(); ++axis) {
    block_counts_[axis] = ceil_divide(block_counts_[axis], block_[axis]);
    const std::uint64_t edge = saturating_multiply(block_[axis], layout.objects[axis].max_edge());
    block_bytes_ =
        saturating_multiply(block_bytes_, std::min<std::uint64_t>(edge, layout.shape[axis]));
  }
  if (!source_chunks_ || source_chunks_->is_dense()) return;
  blocks_.emplace();
  find_blocks({.begin = Dims(block_.size()), .end = block_counts_});
}

Box Step::elements_of_blocks(const Box& blocks) const {
  Box objects = blocks;
  for (std::size_t axis = 0; axis < block_.size(); ++axis) {
    objects.begin[axis] *= block_[axis];
    objects.end[axis] *= block_[axis];
  }
  return elements_of(objects, to_->layout().objects, to_->layout().shape);
}

// Bisects the grid, so that the time depends on the amount of data and not on the grid's size.
void Step::find_blocks(Box blocks) {
  checkpoint();
  if (!source_chunks_->has_any(elements_of_blocks(blocks))) return;
  for (std::size_t axis = 0; axis < block_.size(); ++axis) {
    const std::int64_t length = blocks.end[axis] - blocks.begin[axis];
    if (length == 1) continue;
    Box first = blocks;
    first.end[axis] = blocks.begin[axis] += length / 2;
    find_blocks(first);
    return find_blocks(blocks);
  }
  blocks_->push_back(cell_number(blocks.begin, block_counts_));
}

TaskGroup Step::tasks() const {
  const Layout& layout = to_->layout();
  const std::int64_t count = blocks_ ? std::ssize(*blocks_) : product(block_counts_);
  return {.count = count,
          .bytes = std::min(saturating_multiply(count, block_bytes_),
                            product(layout.shape) * layout.item_size),
          .run = [this](std::int64_t task) { run(task); }};
}

std::uint64_t Step::task_bytes() const {
  if (decodes()) return block_bytes_;
  if (payload_ == Payload::kChunks) return 3 * std::min(block_bytes_, part_bytes_);
  // A remote store keeps a copy of what it fetched first, and of the part that it is sending.
  const std::uint64_t size = object_bytes(*from_);
  return 2 * std::min(size, part_bytes_) + to_->io().bytes_in_transit(size);
}

std::uint64_t Step::thread_bytes() const {
  if (payload_ == Payload::kObjects) return 0;
  const bool in_parts = from_->chain().is_uncompressed() && !from_->io().fetches_ahead();
  const std::uint64_t reading = in_parts ? 0 : from_->chain().scratch_bytes();
  const std::uint64_t writing = commit_loop(*to_).bytes_per_thread;
  return std::max(reading,
                  saturating_multiply(writing, payload_ == Payload::kCheckedValues ? 2 : 1));
}

bool Step::needs_calling_thread() const {
  return decodes() &&
         (from_->chain().needs_calling_thread() || to_->chain().needs_calling_thread());
}

std::string Step::description() const {
  return fmt::format(
      "{} {} {} {} {}", static_cast<int>(payload_), format_shape(max_edges(to_->layout().chunks)),
      format_shape(max_edges(to_->layout().objects)), format_shape(block_), tasks().count);
}

void Step::run(std::int64_t task) const {
  const Dims position = cell_position(blocks_ ? (*blocks_)[task] : task, block_counts_);
  if (payload_ == Payload::kObjects) return move_object(position);
  const Box elements = elements_of_blocks(box_at(position));
  if (decodes()) return move_values(elements);
  const Plan plan = plan_box(to_->layout(), elements);
  commit(*to_, position, MovedChunks(*from_, plan.object(0), elements, part_bytes_));
}

void Step::move_object(DimsView position) const {
  const std::string key = from_->key(position);
  retry_on_conflict([&] {
    const auto stored = from_->store().open_for(key, {.size = part_bytes_});
    if (stored == nullptr) {
      if (!source_chunks_ || source_chunks_->stored_chunks->listed()) {
        throw StoreError(ENOENT, "it was erased during the copy", from_->store().name(), key);
      }
      from_->freshness().check();
      return true;
    }
    const trace::Span span(trace::Stage::kCommit);
    const std::unique_ptr<Transaction> transaction = to_->store().begin(to_->key(position));
    transaction->set_contents(Transaction::Contents::kNewChunks);
    const SnapshotInput input(*stored);
    Scratch scratch;
    for (std::uint64_t at = 0; at < input.size(); at += part_bytes_) {
      checkpoint();
      transaction->append(
          input.fetch(at, scratch.reserve(std::min(part_bytes_, input.size() - at))));
    }
    trace::count(trace::Counter::kRequests);
    trace::count(trace::Counter::kBytesWritten, input.size());
    return transaction->commit();
  });
}

void Step::move_values(const Box& elements) const {
  const DataType& dtype = from_->metadata().dtype;
  Scratch scratch;
  const MutableByteSpan values = scratch.reserve(product(elements.shape()) * dtype.size());
  StringPool strings;
  read(*from_, plan_box(from_->layout(), elements),
       Scatter(*from_, values.data(), {.strings = dtype.has_variable_size() ? &strings : nullptr}),
       CacheUse::kNone);
  if (const ByteSwap swap(dtype, to_->metadata().dtype); !swap.changes_nothing()) {
    swap.apply(values, values.data());
  }

  const Layout& layout = to_->layout();
  const Plan plan = plan_box(layout, elements);
  ParallelOptions options = commit_loop(*to_);
  options.max_grain = 1;
  parallel_for(plan.object_count(), options, [&](std::int64_t number, std::int64_t) {
    const Plan::Object object = plan.object(number);
    const Box own = elements_of(box_at(object.position()), layout.objects, layout.shape);
    if (source_chunks_ && !source_chunks_->has_any(own)) return;
    commit(*to_, object.position(),
           NewChunks(*to_, object, values.data(), payload_ == Payload::kCheckedValues));
  });
}

std::uint64_t element_bytes(const StoredArray& array) {
  constexpr std::uint64_t kUsualString = 128;
  const DataType& dtype = array.metadata().dtype;
  return dtype.has_variable_size() ? kUsualString : std::max<std::uint64_t>(dtype.size(), 1);
}

}  // namespace blazarr
