// Reads Blosc 1 frames, in whole or in part.
#pragma once

#include "blazarr/codec.h"
#include "codec/compressors/blosc/layout.h"

namespace blazarr {

class BloscReader {
 public:
  // Reads and checks the header. Bytes after the frame are ignored. Throws `CorruptChunkError`.
  explicit BloscReader(const CodecInput& encoded);

  std::uint64_t decoded_size() const { return decoded_size_; }
  std::uint64_t encoded_size() const { return encoded_size_; }
  // The most bytes that one byte of this frame can decode to.
  std::uint64_t max_ratio() const;

  // `wanted` lies within `decoded_size()`.
  ByteSpan decode(CodecInput& encoded, ByteRange wanted, CodecOutput& out) const;

 private:
  class BlockReader;

  void check_blocks() const;
  bool is_worth_fetching_in_pieces(ByteRange wanted) const;
  void decode_blocks(const CodecInput& encoded, ByteRange wanted, std::byte* to) const;
  ByteSpan decode_with_library(ByteSpan frame, ByteRange wanted, CodecOutput& out) const;

  std::uint64_t decoded_size_ = 0;
  std::uint64_t encoded_size_ = 0;
  std::uint64_t block_size_ = 0;
  std::uint64_t type_size_ = 0;
  // The streams in a full block. A shorter last block has one.
  std::uint64_t streams_ = 1;
  blosc::Format format_ = blosc::Format::kBloscLz;
  bool is_plain_copy_ = false;
  bool is_byte_shuffled_ = false;
  bool is_bit_shuffled_ = false;
};

}  // namespace blazarr
