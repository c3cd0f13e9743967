#include "tools/copy/step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "engine/first_read.h"
#include "engine/read/read.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

// The encoded chunks of a box, which are fetched together.
class Window final : public ChunkSink {
 public:
  Window(const StoredArray& source, const Box& chunks)
      : chunks_(chunks), encoded_(product(chunks.shape())) {
    const Layout& layout = source.layout();
    read(source, plan_box(layout, elements_of(chunks, layout.chunks, layout.shape)), *this,
         CacheUse::kNone);
  }

  // Empty for an absent chunk.
  std::vector<std::byte>& at(const Dims& chunk) const { return encoded_[chunks_.number_of(chunk)]; }

  void take_decoded(const Placement& placement, const std::byte* /*absent*/) const override {
    at(placement.position).clear();
  }

  void take_encoded(const Placement& placement, const CodecChain& /*chain*/,
                    CodecInput& encoded) const override {
    if (encoded.size() == 0) throw CorruptChunkError("the chunk is empty");
    const ByteSpan bytes = encoded.all();
    at(placement.position).assign(bytes.begin(), bytes.end());
  }

 private:
  Box chunks_;
  mutable std::vector<std::vector<std::byte>> encoded_;
};

// Takes the chunks, still encoded, from an array with the same chunk shape and codecs. They are
// fetched a window at a time, so that neighbours share a request and a shard of any size streams
// through.
class MovedChunks final : public WholeObjectEdit {
 public:
  MovedChunks(const StoredArray& source, const Plan::Object& object, const Box& elements,
              std::uint64_t window_bytes)
      : WholeObjectEdit(object),
        source_(source),
        chunks_(cells_of(elements, source.layout().chunks)) {
    constexpr std::uint64_t kOverhead = 64;
    const std::uint64_t chunk_bytes = source.chain().decoded_format().max_size + kOverhead;
    window_shape_ = slab_within(chunks_.shape(), window_bytes / chunk_bytes);
  }

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk /*old*/,
                                 EncodeScratch& scratch) const override {
    const Dims chunk = object().chunk(number);
    const std::shared_ptr<const Window> window = window_with(chunk);
    const ByteSpan encoded = window->at(chunk);
    if (encoded.empty()) return {};
    const MutableByteSpan buffer = scratch.elements.reserve(encoded.size());
    copy_bytes(encoded, buffer.data());
    return buffer;
  }

 private:
  std::shared_ptr<const Window> window_with(const Dims& chunk) const {
    constexpr std::size_t kKept = 2;
    Box box = chunks_;
    for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
      box.begin[axis] = chunk[axis] - (chunk[axis] - chunks_.begin[axis]) % window_shape_[axis];
      box.end[axis] = std::min(box.begin[axis] + window_shape_[axis], chunks_.end[axis]);
    }
    const std::int64_t first = chunks_.number_of(box.begin);
    std::unique_lock lock(mutex_, std::try_to_lock);
    while (!lock && !lock.try_lock_for(kCheckpointInterval)) checkpoint();
    if (const auto found = windows_.find(first); found != windows_.end()) return found->second;
    if (windows_.size() == kKept) windows_.erase(windows_.begin());
    return windows_.emplace(first, std::make_shared<Window>(source_, box)).first->second;
  }

  const StoredArray& source_;
  Box chunks_;
  Dims window_shape_;
  // Guards `windows_`. It is held during a fetch, so a thread that waits must be able to time out
  // and run a checkpoint.
  mutable std::timed_mutex mutex_;
  // The latest few windows, by the number of their first chunk.
  mutable std::map<std::int64_t, std::shared_ptr<const Window>> windows_;
};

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
  blocks_ = find_blocks(block_counts_, [&](const Box& blocks) {
    return source_chunks_->has_any(elements_of_blocks(blocks));
  });
}

Box Step::elements_of_blocks(const Box& blocks) const {
  Box objects = blocks;
  for (std::size_t axis = 0; axis < block_.size(); ++axis) {
    objects.begin[axis] *= block_[axis];
    objects.end[axis] *= block_[axis];
  }
  return elements_of(objects, to_->layout().objects, to_->layout().shape);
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
  const std::uint64_t size =
      saturating_multiply(product(max_edges(from_->layout().objects)), element_bytes(*from_));
  return 2 * std::min(size, part_bytes_) + to_->io().bytes_in_transit(size);
}

std::uint64_t Step::thread_bytes() const {
  if (payload_ == Payload::kObjects) return 0;
  const std::uint64_t writing = commit_loop(*to_).bytes_per_thread;
  return std::max(reading_bytes(*from_),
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
  Scratch scratch;
  const MutableByteSpan values = scratch.reserve(product(elements.shape()) * to_->dtype().size());
  StringPool strings;
  read_block(*from_, elements, to_->dtype(), values, &strings);
  write_block(
      *to_, elements, values.data(),
      [&](const Box& own) { return !source_chunks_ || source_chunks_->has_any(own); },
      payload_ == Payload::kCheckedValues);
}

}  // namespace blazarr
