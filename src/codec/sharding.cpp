// Sharding as an ordinary codec, a whole shard at a time, for shards that are nested or lie inside
// another codec. The engine reads and writes all other shards itself, chunk by chunk.
#include "base/arithmetic.h"
#include "base/bytes.h"
#include "codec/builtin.h"
#include "codec/elements.h"
#include "codec/shard_index.h"
#include "kernel/copy.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

class ShardingCodec final : public Codec {
 public:
  explicit ShardingCodec(const CodecContext& context)
      : shard_(context.decoded),
        sharding_(Sharding::parse(context.configuration, regular_grid(shard_.shape))),
        chain_(sharding_.codecs,
               ChunkFormat::array(shard_.dtype, sharding_.chunk_shape, shard_.fill_value),
               {.creating = context.creating, .fold_transposes = true}),
        format_(sharding_, shard_.shape, context.creating),
        fill_(shard_.dtype, shard_.fill_value) {}

  ChunkFormat encoded_format() const override {
    const std::uint64_t chunks =
        saturating_multiply(format_.slot_count(), chain_.encoded_format().max_size);
    return ChunkFormat::at_most(saturating_add(chunks, format_.index_size()));
  }

  Json configuration() const override {
    Sharding complete = sharding_;
    complete.codecs = chain_.specs();
    complete.index_codecs = format_.index_codecs();
    return complete.to_json();
  }

  bool needs_calling_thread() const override { return chain_.needs_calling_thread(); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    ShardIndex index(format_.slot_count());
    MutableByteSpan shard;
    std::uint64_t used = 0;
    const auto extend = [&](std::uint64_t size) {
      if (used + size > shard.size()) shard = out.grow(2 * used + size, used);
      return shard.data() + std::exchange(used, used + size);
    };
    if (format_.index_first()) extend(format_.index_size());
    Scratch elements;
    ChainScratch scratch;
    for (std::int64_t slot = 0; slot < format_.slot_count(); ++slot) {
      checkpoint();
      const MutableByteSpan chunk = elements.reserve(chain_.decoded_format().max_size);
      copy_to_chunk(piece_of(slot), decoded.data(), chunk.data());
      if (fill_.fills(chunk)) continue;
      const ByteSpan encoded = chain_.encode(chunk, scratch);
      index.set(slot, {.offset = used, .size = encoded.size()});
      copy_bytes(encoded, extend(encoded.size()));
    }
    copy_bytes(format_.encode_index(index, scratch),
               format_.index_first() ? shard.data() : extend(format_.index_size()));
    return shard.first(used);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    const ByteSpan shard = encoded.all();
    const ByteRange index_range = format_.index_range(shard.size());
    MemoryInput encoded_index(shard.subspan(index_range.offset, index_range.size));
    const ShardIndex index = format_.decode_index(encoded_index, shard.size());
    const MutableByteSpan decoded = out.reserve(shard_.max_size);
    ChainScratch scratch;
    for (std::int64_t slot = 0; slot < format_.slot_count(); ++slot) {
      checkpoint();
      const Piece piece = piece_of(slot);
      if (const std::optional<ByteRange> range = index.find(slot)) {
        MemoryInput input(shard.subspan(range->offset, range->size));
        copy_to_user(piece, chain_.decode(input, scratch).data(), decoded.data());
      } else {
        fill_user(piece, fill_.element(), decoded.data());
      }
      if (shard_.dtype.has_variable_size()) keep_strings(piece, decoded.data(), out.strings());
    }
    return decoded;
  }

 private:
  // The whole shard is the `user` side.
  Piece piece_of(std::int64_t slot) const {
    const Shape& shape = sharding_.chunk_shape;
    const auto item_size = static_cast<std::int64_t>(shard_.dtype.size());
    const Dims strides = dense_strides(shard_.shape, item_size);
    Piece piece =
        box_piece(shape, dense_strides(shape, item_size, chain_.axis_order()), strides, item_size);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const std::int64_t slots = shard_.shape[axis] / shape[axis];
      piece.user_offset += slot % slots * shape[axis] * strides[axis];
      slot /= slots;
    }
    return piece;
  }

  ChunkFormat shard_;
  Sharding sharding_;
  CodecChain chain_;
  ShardFormat format_;
  FillElement fill_;
};

}  // namespace

std::unique_ptr<Codec> make_sharding_codec(const CodecContext& context) {
  return std::make_unique<ShardingCodec>(context);
}

}  // namespace blazarr
