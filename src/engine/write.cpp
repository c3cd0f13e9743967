#include "engine/write.h"

#include "engine/commit.h"
#include "engine/decode.h"
#include "kernel/copy.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// Enough to keep threads in different folders, where they do not contend in the kernel.
constexpr std::int64_t kMaxObjectsPerClaim = 256;

// The pieces of a plan that fall in one object.
class PlannedEdit final : public ObjectEdit {
 public:
  PlannedEdit(const StoredArray& array, const Plan::Object& object, WriteSource values,
              const WriteOptions& options)
      : array_(array),
        object_(object),
        values_(values.data),
        omit_empty_(!options.write_empty_chunks && array.metadata().fill_value),
        only_erases_(omit_empty_ && values.is_one_element &&
                     array.fill().fills({values.data, array.layout().item_size})) {}

  std::vector<Target> targets() const override {
    std::vector<Target> targets;
    targets.reserve(object_.piece_count());
    for (std::int64_t piece = 0; piece < object_.piece_count(); ++piece) {
      targets.push_back({.slot = object_.slot(piece), .number = piece});
    }
    return targets;
  }

  Coverage coverage() const override { return object_.coverage(); }

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                 EncodeScratch& scratch) const override {
    Placement placement;
    object_.place(number, placement);
    const Piece& piece = placement.piece;
    std::optional<CodecChain> own;
    const CodecChain& chain = array_.chain(placement.shape, own);
    const std::size_t size = chain.decoded_format().max_size;
    const Coverage covered = object_.coverage(number, placement);

    if (covered == Coverage::kWhole) {
      if (only_erases_) return std::nullopt;
      if (piece.is_contiguous()) return finish(chain, {values_ + piece.user_offset, size}, scratch);
    }
    const MutableByteSpan chunk = scratch.elements.reserve(size);
    if (covered != Coverage::kWhole && !load_old(chain, old, covered, chunk, scratch)) {
      if (only_erases_) return std::nullopt;
      fill(chunk, array_.fill().element());
    }
    {
      const trace::Span span(trace::Stage::kCopy);
      trace::count(trace::Counter::kBytesCopied, piece.bytes());
      copy_to_chunk(piece, values_, chunk.data());
    }
    return finish(chain, chunk, scratch);
  }

 private:
  // An edge chunk is merged even if it is covered up to the array's shape: this handle's shape may
  // be stale, and what lies past it another writer's.
  static bool load_old(const CodecChain& chain, OldChunk old, Coverage covered,
                       MutableByteSpan chunk, EncodeScratch& scratch) {
    try {
      CodecInput* const input = old();
      if (input == nullptr) return false;
      trace::count(trace::Counter::kChunksMerged);
      decode_into(chain, *input, chunk, scratch.decoding);
      return true;
    } catch (const CorruptChunkError&) {
      if (covered == Coverage::kPart) throw;
      return false;
    }
  }

  std::optional<ByteSpan> finish(const CodecChain& chain, ByteSpan chunk,
                                 EncodeScratch& scratch) const {
    if (omit_empty_ && array_.fill().fills(chunk)) return std::nullopt;
    const trace::Span span(trace::Stage::kEncode);
    trace::count(trace::Counter::kChunksEncoded);
    return chain.encode(chunk, scratch.encoding);
  }

  const StoredArray& array_;
  const Plan::Object& object_;
  const std::byte* values_;
  bool omit_empty_;
  bool only_erases_;
};

}  // namespace

void write(const StoredArray& array, const Plan& plan, WriteSource values,
           const WriteOptions& options) {
  if (plan.object_count() == 0) return;
  array.check_exists();
  const ParallelOptions sharing = {.max_grain = array.is_sharded() ? 1 : kMaxObjectsPerClaim,
                                   .bytes_per_thread = commit_scratch_bytes(array),
                                   .calling_thread_only = array.chain().needs_calling_thread()};
  parallel_for(plan.object_count(), sharing, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      checkpoint();
      const Plan::Object object = plan.object(i);
      commit(array, object.position(), PlannedEdit(array, object, values, options));
    }
  });
}

}  // namespace blazarr
