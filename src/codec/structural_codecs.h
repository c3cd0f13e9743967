// The codecs that only rearrange bytes. The chain knows their types, so that it can skip them.
#pragma once

#include <vector>

#include "blazarr/codec.h"
#include "kernel/byte_swap.h"

namespace blazarr {

// Stores elements in a given byte order.
class BytesCodec final : public Codec {
 public:
  BytesCodec(ChunkFormat decoded, DataType stored);

  bool changes_nothing() const { return swap_.changes_nothing(); }

  ChunkFormat encoded_format() const override;
  Json configuration() const override;
  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override;
  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override;
  ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                        std::uint64_t size) const override;

 private:
  ChunkFormat encoded_;
  ByteSwap swap_;
};

// Axis i of an encoded chunk is axis `order()[i]` of the decoded one.
class TransposeCodec final : public Codec {
 public:
  TransposeCodec(ChunkFormat decoded, std::vector<std::size_t> order)
      : decoded_(std::move(decoded)), order_(std::move(order)) {}

  const std::vector<std::size_t>& order() const { return order_; }

  ChunkFormat encoded_format() const override;
  Json configuration() const override;
  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override;
  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override;

 private:
  ChunkFormat decoded_;
  std::vector<std::size_t> order_;
};

}  // namespace blazarr
