#include "engine/stored_array.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "engine/cache/chunk_cache.h"
#include "engine/read/shard_index_cache.h"
#include "format/fill_value.h"
#include "kernel/piece.h"

namespace blazarr {
namespace {

std::optional<Sharding> sharding_of(const ArrayMetadata& metadata) {
  if (metadata.codecs.size() != 1 || metadata.codecs[0].name != kShardingCodec) return std::nullopt;
  try {
    return Sharding::parse(metadata.codecs[0].configuration, metadata.grid);
  } catch (const MetadataError& error) {
    throw MetadataError("codec '" + std::string(kShardingCodec) + "': " + error.cause());
  }
}

// Where the fill value is null, zarr-python leaves out chunks of the type's default, such as NaT.
std::string fill_or_default(const ArrayMetadata& metadata) {
  return metadata.fill_value ? *metadata.fill_value : default_element(metadata.dtype);
}

CodecChain bind_chain(const ArrayMetadata& metadata, const std::optional<Sharding>& sharding,
                      Shape chunk_shape, bool creating) {
  return {sharding ? sharding->codecs : metadata.codecs,
          ChunkFormat::array(metadata.dtype, std::move(chunk_shape), fill_or_default(metadata)),
          {.zarr_format = metadata.zarr_format, .creating = creating, .fold_transposes = true}};
}

Shape largest_chunk(const ArrayMetadata& metadata, const std::optional<Sharding>& sharding) {
  return sharding ? sharding->chunk_shape : max_edges(metadata.grid);
}

std::size_t fingerprint_of(const ArrayMetadata& metadata) {
  return std::hash<std::string>()(metadata.dtype.name() + format_shape(max_edges(metadata.grid)) +
                                  codec_list_to_json(metadata.codecs).dump() +
                                  fill_or_default(metadata));
}

}  // namespace

StoredArray::StoredArray(std::shared_ptr<Store> store, std::string_view path,
                         ArrayMetadata metadata, std::optional<Cache> cache,
                         Freshness::Source source, std::shared_ptr<const Converter> view)
    : store_(std::move(store)),
      path_(path),
      metadata_(std::move(metadata)),
      sharding_(sharding_of(metadata_)),
      chain_(bind_chain(metadata_, sharding_, largest_chunk(metadata_, sharding_), false)),
      fill_(metadata_.dtype, fill_or_default(metadata_)),
      cache_(std::move(cache)),
      fingerprint_(cache_ ? fingerprint_of(metadata_) : 0),
      freshness_(*this, std::move(source)),
      view_(std::move(view)) {
  if (sharding_) shard_format_.emplace(*sharding_, max_edges(metadata_.grid));
  const Shape& chunk_shape = chain_.decoded_format().shape;
  const std::size_t item_size = metadata_.dtype.size();
  const Dims strides =
      dense_strides(chunk_shape, static_cast<std::int64_t>(item_size), chain_.axis_order());
  layout_ = {.shape = metadata_.shape,
             .chunks = sharding_ ? regular_grid(chunk_shape) : metadata_.grid,
             .objects = metadata_.grid,
             .axis_order = chain_.axis_order(),
             .item_size = item_size,
             .strides = {strides.begin(), strides.end()}};
}

StoredArray::~StoredArray() {
  if (is_sharded()) forget_shards(*this);
  delete identity_.load();
}

const std::string& StoredArray::identity() const {
  const std::string* known = identity_.load();
  if (known != nullptr) return *known;
  auto found = std::make_unique<const std::string>(store_->identity(path_));
  return identity_.compare_exchange_strong(known, found.get()) ? *found.release() : *known;
}

bool StoredArray::has_disk_cache() const {
  return cache_ && cache()->disk() && io().fetches_ahead();
}

std::shared_ptr<const Snapshot> StoredArray::open_object(const std::string& key,
                                                         FirstRead first) const {
  if (!has_disk_cache()) return store_->open_for(key, first);
  std::uint64_t metadata = fingerprint_;
  for (const std::uint64_t length : layout_.shape) metadata = hash_of({metadata, length});
  return cache()->disk()->open(store_, key, first, metadata);
}

const CodecChain& StoredArray::chain(DimsView chunk_shape, std::optional<CodecChain>& own) const {
  if (std::ranges::equal(chunk_shape, chain_.decoded_format().shape)) return chain_;
  return own.emplace(
      bind_chain(metadata_, sharding_, {chunk_shape.begin(), chunk_shape.end()}, false));
}

const ShardFormat& StoredArray::shard_format(DimsView object,
                                             std::optional<ShardFormat>& own) const {
  if (is_regular(layout_.objects)) return *shard_format_;
  Dims shape;
  for (const AxisGrid& grid : layout_.objects) shape.push_back(grid.edge(object[shape.size()]));
  return own.emplace(*sharding_, shape);
}

std::string StoredArray::key_of(std::string_view name) const {
  return path_.empty() ? std::string(name) : path_ + '/' + std::string(name);
}

std::string StoredArray::key(DimsView object) const {
  std::string key = key_of("");
  metadata_.keys.append(object, key);
  return key;
}

void for_each_stored_object(const StoredArray& array, FunctionRef<void(DimsView)> visit) {
  const ArrayMetadata& metadata = array.metadata();
  array.store().list(array.path(), [&](std::string_view key) {
    checkpoint();
    if (const auto position = metadata.keys.parse(key, metadata.shape.size())) visit(*position);
  });
}

std::vector<CodecSpec> complete_codecs(const ArrayMetadata& metadata) {
  std::optional<Sharding> sharding = sharding_of(metadata);
  const CodecChain chain = bind_chain(metadata, sharding, largest_chunk(metadata, sharding), true);
  if (!sharding) return chain.specs();
  sharding->codecs = chain.specs();
  sharding->index_codecs = ShardFormat(*sharding, max_edges(metadata.grid), true).index_codecs();
  return {{.name = std::string(kShardingCodec), .configuration = sharding->to_json()}};
}

}  // namespace blazarr
