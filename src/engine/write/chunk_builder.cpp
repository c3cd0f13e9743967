#include "engine/write/chunk_builder.h"

#include <algorithm>
#include <cstring>

#include "engine/read/decode.h"
#include "kernel/copy.h"
#include "runtime/parallel.h"
#include "runtime/trace.h"

namespace blazarr {

ChunkBuilder::ChunkBuilder(const StoredArray& array, DimsView chunk_shape,
                           const WriteOptions& options, EncodeScratch& scratch)
    : array_(array),
      chain_(array.chain(chunk_shape, own_chain_)),
      fields_(options.fields),
      omit_empty_(omits_empty_chunks(array, options)),
      scratch_(scratch) {}

std::optional<ByteSpan> ChunkBuilder::encode_whole(const Piece& piece, const std::byte* values) {
  // A codec may read its input twice, so it gets no memory that the caller could be changing.
  if (piece.is_contiguous() && chain_.is_uncompressed())
    return encode({values + piece.user_offset, size()});
  chunk_ = scratch_.elements.reserve(size());
  add(piece, values);
  return encode();
}

// An edge chunk is merged even if it is covered up to the array's shape: this handle's shape may be
// stale, and what lies past it may be another writer's.
bool ChunkBuilder::load(ObjectEdit::OldChunk old, Coverage covered) {
  chunk_ = scratch_.elements.reserve(size());
  if (covered == Coverage::kWhole) return true;
  try {
    CodecInput* const input = old();
    if (input == nullptr) return false;
    trace::count(trace::Counter::kChunksMerged);
    decode_into(chain_, *input, chunk_, scratch_.decoding);
    return true;
  } catch (const CorruptChunkError&) {
    if (covered == Coverage::kPart) throw;
    return false;
  }
}

void ChunkBuilder::clear() { fill(chunk_, array_.fill().element()); }

void ChunkBuilder::add(const Piece& piece, const std::byte* values) {
  const trace::Span span(trace::Stage::kCopy);
  trace::count(trace::Counter::kBytesCopied, piece.bytes());
  if (fields_.empty()) {
    copy_to_chunk(piece, values, chunk_.data());
  } else {
    piece.for_each_run([&](std::int64_t in_chunk, std::int64_t in_values) {
      for (std::int64_t at = 0; at < piece.run; at += piece.item_size) {
        for (const auto [offset, size] : fields_) {
          std::memcpy(&chunk_[in_chunk + at + offset], values + in_values + at + offset, size);
        }
      }
    });
  }
  // Shrinking passes the array's own fill value, as padding.
  if (!chain_.can_lose_values() || values == array_.fill().element().data()) return;
  written_.resize(size() / piece.item_size);
  piece.for_each_run([&](std::int64_t offset, std::int64_t /*in_values*/) {
    std::fill_n(written_.begin() + offset / piece.item_size, piece.run / piece.item_size, true);
  });
}

std::optional<ByteSpan> ChunkBuilder::encode(ByteSpan chunk) {
  if (omit_empty_ && array_.fill().fills(chunk)) return std::nullopt;
  const CpuTurn turn;
  const trace::Span span(trace::Stage::kEncode);
  trace::count(trace::Counter::kChunksEncoded);
  return chain_.encode(chunk, scratch_.encoding, 0, written_);
}

}  // namespace blazarr
