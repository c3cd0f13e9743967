// Makes one new chunk of an `ObjectEdit` from pieces of the caller's values.
#pragma once

#include "blazarr/array.h"
#include "engine/write/commit.h"

namespace blazarr {

// Either `encode_whole`, or else `load` or `clear`, then `add` for each piece, then `encode`.
// The encoders give nothing for a chunk that is to be left out.
class ChunkBuilder {
 public:
  ChunkBuilder(const StoredArray& array, DimsView chunk_shape, const WriteOptions& options,
               EncodeScratch& scratch);
  ChunkBuilder(const ChunkBuilder&) = delete;
  ChunkBuilder& operator=(const ChunkBuilder&) = delete;

  // Of the decoded chunk, in bytes.
  std::size_t size() const { return chain_.decoded_format().max_size; }

  // `piece` covers the chunk.
  std::optional<ByteSpan> encode_whole(const Piece& piece, const std::byte* values);

  // Starts from what must be kept of the old chunk, given how much the pieces cover. False if
  // there is no old chunk to keep it from.
  [[nodiscard]] bool load(ObjectEdit::OldChunk old, Coverage covered);
  // After a `load` that gave false: starts from the fill value.
  void clear();
  void add(const Piece& piece, const std::byte* values);
  std::optional<ByteSpan> encode() { return encode(chunk_); }

 private:
  std::optional<ByteSpan> encode(ByteSpan chunk);

  const StoredArray& array_;
  std::optional<CodecChain> own_chain_;
  const CodecChain& chain_;
  std::vector<ByteRange> fields_;
  bool omit_empty_;
  EncodeScratch& scratch_;
  MutableByteSpan chunk_;
  // By element, whether the caller gave it. Kept only if the chain can lose values.
  std::vector<bool> written_;
};

// Whether chunks that hold only the fill value are left out.
inline bool omits_empty_chunks(const StoredArray& array, const WriteOptions& options) {
  return !options.write_empty_chunks && array.metadata().fill_value;
}

}  // namespace blazarr
