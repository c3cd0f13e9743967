// The layout of a shard: its chunks in any order, and a table of where each one is.
#pragma once

#include <optional>
#include <vector>

#include "base/inline_vector.h"
#include "codec/chain.h"
#include "format/chunk_grid.h"

namespace blazarr {

inline constexpr std::string_view kShardingCodec = "sharding_indexed";

// The settings of the sharding codec.
struct Sharding {
  Shape chunk_shape;
  std::vector<CodecSpec> codecs;
  std::vector<CodecSpec> index_codecs;
  bool index_first = false;

  // Checks that the chunks tile every shard of `shards`. Throws `MetadataError`.
  static Sharding parse(const Json& configuration, const ChunkGrid& shards);
  Json to_json() const;
};

// Where each chunk of a shard is. A slot is a chunk's position in the shard, counted in C order.
class ShardIndex {
 public:
  // Every slot starts empty.
  explicit ShardIndex(std::int64_t slot_count);

  std::int64_t slot_count() const { return std::ssize(entries_); }
  // Nothing for an empty slot. Throws `CorruptChunkError` if the entry points outside the shard's
  // data, so that one bad entry spoils only its own chunk.
  std::optional<ByteRange> find(std::int64_t slot) const;
  bool is_empty(std::int64_t slot) const { return entries_[slot] == kEmpty; }
  void set(std::int64_t slot, ByteRange range) { entries_[slot] = range; }

 private:
  friend class ShardFormat;
  static constexpr ByteRange kEmpty = {.offset = UINT64_MAX, .size = UINT64_MAX};

  std::vector<ByteRange> entries_;
  ByteRange data_ = {.offset = 0, .size = UINT64_MAX};
};

// How the index of a shard of one shape is stored.
class ShardFormat {
 public:
  ShardFormat(const Sharding& sharding, DimsView shard_shape, bool creating = false);

  std::int64_t slot_count() const { return slot_count_; }
  std::uint64_t index_size() const { return index_size_; }
  bool index_first() const { return index_first_; }
  const std::vector<CodecSpec>& index_codecs() const { return chain_.specs(); }

  // These two throw `CorruptChunkError`.
  ByteRange index_range(std::uint64_t shard_size) const;
  ShardIndex decode_index(CodecInput& encoded, std::uint64_t shard_size) const;

  ByteSpan encode_index(const ShardIndex& index, ChainScratch& scratch) const;

 private:
  CodecChain chain_;
  std::int64_t slot_count_;
  std::uint64_t index_size_;
  bool index_first_;
};

}  // namespace blazarr
