// Makes one new chunk of an `ObjectEdit` from pieces of the caller's values.
#pragma once

#include "blazarr/array.h"
#include "engine/write/commit.h"

namespace blazarr {

// Call either `encode_whole` alone, or `load` (and `clear` if it fails), `add` for each piece, and
// `encode`. Both encoders return nothing for a chunk that is to be left out.
class ChunkBuilder {
 public:
  ChunkBuilder(const StoredArray& array, DimsView chunk_shape, const WriteOptions& options,
               EncodeScratch& scratch);
  ChunkBuilder(const ChunkBuilder&) = delete;
  ChunkBuilder& operator=(const ChunkBuilder&) = delete;

  // The size of the decoded chunk, in bytes.
  std::size_t size() const { return chain_.decoded_format().max_size; }

  // `piece` covers the chunk.
  std::optional<ByteSpan> encode_whole(const Piece& piece, const std::byte* values);

  // Starts from the old chunk, unless the pieces cover all of it. Returns false if the old chunk is
  // absent, or is damaged and `covered` replaces all of it that is within the array's shape.
  [[nodiscard]] bool load(ObjectEdit::OldChunk old, Coverage covered);
  // Starts from the fill value, after `load` has returned false.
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
  // For each element, whether the caller wrote it. It is tracked only if the chain can lose values.
  std::vector<bool> written_;
};

// Whether chunks that hold only the fill value are left out.
inline bool omits_empty_chunks(const StoredArray& array, const WriteOptions& options) {
  return !options.write_empty_chunks && array.metadata().fill_value;
}

}  // namespace blazarr
