#include "codec/shard_index.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/codec_settings.h"

namespace blazarr {
namespace {

static_assert(sizeof(ByteRange) == 16, "an entry is stored as it lies in memory");

CodecChain index_chain(const Sharding& sharding, DimsView shard_shape, bool creating) {
  Shape shape;
  for (std::size_t axis = 0; axis < shard_shape.size(); ++axis) {
    shape.push_back(shard_shape[axis] / sharding.chunk_shape[axis]);
  }
  shape.push_back(2);
  const auto format = ChunkFormat::array(DataType::of<std::uint64_t>(), std::move(shape),
                                         std::string(sizeof(std::uint64_t), '\xFF'));
  return {sharding.index_codecs, format, {.creating = creating}};
}

std::uint64_t fixed_size(const CodecChain& chain) {
  const std::optional<std::uint64_t> size = chain.encoded_format().size;
  if (!size) throw MetadataError("index_codecs: the encoded index must have a fixed size");
  return *size;
}

}  // namespace

Sharding Sharding::parse(const Json& configuration, const ChunkGrid& shards) {
  const CodecSettings settings({.decoded = {}, .configuration = configuration});
  Sharding sharding = {
      .chunk_shape = settings.integers("chunk_shape", 1, INT64_MAX),
      .codecs = parse_codec_list(settings.require("codecs"), "codecs"),
      .index_codecs = parse_codec_list(settings.require("index_codecs"), "index_codecs"),
      .index_first = settings.choice("index_location", {"end", "start"}, 0) == 1};
  bool tiles = sharding.chunk_shape.size() == shards.size();
  for (std::size_t axis = 0; tiles && axis < shards.size(); ++axis) {
    tiles = shards[axis].is_divisible_by(sharding.chunk_shape[axis]);
  }
  if (!tiles) {
    settings.refuse("chunk_shape", fmt::format("a shape that divides the shard's, which is {}",
                                               format_shape(max_edges(shards))));
  }
  return sharding;
}

Json Sharding::to_json() const {
  return Json::object({{"chunk_shape", Json::array({chunk_shape.begin(), chunk_shape.end()})},
                       {"codecs", codec_list_to_json(codecs)},
                       {"index_codecs", codec_list_to_json(index_codecs)},
                       {"index_location", index_first ? "start" : "end"}});
}

ShardIndex::ShardIndex(std::int64_t slot_count) : entries_(slot_count, kEmpty) {}

std::optional<ByteRange> ShardIndex::find(std::int64_t slot) const {
  const ByteRange entry = entries_[slot];
  if (entry == kEmpty) return std::nullopt;
  if (entry.offset < data_.offset || entry.offset > data_.end() ||
      entry.size > data_.end() - entry.offset) {
    throw CorruptChunkError(fmt::format(
        "the shard's index puts chunk {} at offset {} with {} bytes, outside its data ({} to {})",
        slot, entry.offset, entry.size, data_.offset, data_.end()));
  }
  return entry;
}

ShardFormat::ShardFormat(const Sharding& sharding, DimsView shard_shape, bool creating)
    : chain_(index_chain(sharding, shard_shape, creating)),
      slot_count_(product(chain_.decoded_format().shape) / 2),
      index_size_(fixed_size(chain_)),
      index_first_(sharding.index_first) {}

ByteRange ShardFormat::index_range(std::uint64_t shard_size) const {
  if (shard_size < index_size_) {
    throw CorruptChunkError(fmt::format("the shard has {} bytes, fewer than the {} of its index",
                                        shard_size, index_size_));
  }
  return {.offset = index_first_ ? 0 : shard_size - index_size_, .size = index_size_};
}

ShardIndex ShardFormat::decode_index(CodecInput& encoded, std::uint64_t shard_size) const {
  ChainScratch scratch;
  ShardIndex index(slot_count_);
  try {
    copy_bytes(chain_.decode(encoded, scratch),
               std::as_writable_bytes(std::span(index.entries_)).data());
  } catch (const CorruptChunkError& error) {
    throw CorruptChunkError("the shard's index: " + error.cause());
  }
  index.data_ = {.offset = index_first_ ? index_size_ : 0, .size = shard_size - index_size_};
  return index;
}

ByteSpan ShardFormat::encode_index(const ShardIndex& index, ChainScratch& scratch) const {
  return chain_.encode(std::as_bytes(std::span(index.entries_)), scratch);
}

}  // namespace blazarr
