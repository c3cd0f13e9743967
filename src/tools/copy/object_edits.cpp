#include "tools/copy/object_edits.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "engine/read/read.h"
#include "engine/write/chunk_builder.h"
#include "runtime/parallel.h"

namespace blazarr {

auto WholeObjectEdit::targets() const -> std::vector<Target> {
  std::vector<Target> all(object_.piece_count());
  for (std::int64_t piece = 0; piece < std::ssize(all); ++piece) {
    all[piece] = {.slot = object_.slot(piece), .number = piece};
  }
  return all;
}

std::optional<ByteSpan> NewChunks::encode(std::int64_t number, OldChunk /*old*/,
                                          EncodeScratch& scratch) const {
  Placement placement;
  object().place(number, placement);
  ChunkBuilder chunk(array_, placement.shape, {}, scratch);
  const Coverage covered = object().coverage(number, placement);
  std::optional<ByteSpan> encoded;
  if (covered == Coverage::kWhole) {
    encoded = chunk.encode_whole(placement.piece, values_);
  } else {
    if (!chunk.load([]() -> CodecInput* { return nullptr; }, covered)) chunk.clear();
    chunk.add(placement.piece, values_);
    encoded = chunk.encode();
  }
  if (encoded && checked_) check(placement, *encoded, scratch.decoding);
  return encoded;
}

void NewChunks::check(const Placement& placement, ByteSpan encoded, ChainScratch& scratch) const {
  std::optional<CodecChain> own;
  const CodecChain& chain = array_.chain(placement.shape, own);
  MemoryInput input(encoded);
  const ByteSpan decoded = chain.decode(input, scratch);
  placement.piece.for_each_run([&](std::int64_t in_chunk, std::int64_t in_values) {
    if (std::memcmp(&decoded[in_chunk], values_ + in_values, placement.piece.run) == 0) return;
    throw UnsupportedError(
        "the source's filters would change values when they encode them again; copy with no "
        "filters, or name them to accept that");
  });
}

class MovedChunks::Window final : public ChunkSink {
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

MovedChunks::MovedChunks(const StoredArray& source, const Plan::Object& object, const Box& elements,
                         std::uint64_t window_bytes)
    : WholeObjectEdit(object),
      source_(source),
      chunks_(cells_of(elements, source.layout().chunks)) {
  constexpr std::uint64_t kOverhead = 64;
  const std::uint64_t chunk_bytes = source.chain().decoded_format().max_size + kOverhead;
  window_shape_ = slab_within(chunks_.shape(), window_bytes / chunk_bytes);
}

std::optional<ByteSpan> MovedChunks::encode(std::int64_t number, OldChunk /*old*/,
                                            EncodeScratch& scratch) const {
  const Dims chunk = object().chunk(number);
  const std::shared_ptr<const Window> window = window_with(chunk);
  const ByteSpan encoded = window->at(chunk);
  if (encoded.empty()) return {};
  const MutableByteSpan buffer = scratch.elements.reserve(encoded.size());
  copy_bytes(encoded, buffer.data());
  return buffer;
}

auto MovedChunks::window_with(const Dims& chunk) const -> std::shared_ptr<const Window> {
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

}  // namespace blazarr
