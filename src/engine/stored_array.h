// An array's metadata, bound to its codecs and its place in a store. Immutable.
//
// An object is what one key holds: a shard, or a plain chunk, which is a shard of one.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "base/handles.h"
#include "blazarr/cache.h"
#include "blazarr/errors.h"
#include "blazarr/store.h"
#include "codec/chain.h"
#include "codec/elements.h"
#include "codec/shard_index.h"
#include "engine/freshness.h"
#include "engine/view/converter.h"
#include "format/array_metadata.h"
#include "plan/layout.h"
#include "store/contract.h"
#include "store/io_scheduler.h"

namespace blazarr {

class StoredArray {
 public:
  // Checks the codecs. Throws `MetadataError`, `UnsupportedError` or `LimitError`, which name no
  // store or key.
  StoredArray(std::shared_ptr<Store> store, std::string_view path, ArrayMetadata metadata,
              std::optional<Cache> cache = {}, Freshness::Source source = {},
              std::shared_ptr<const Converter> view = {});
  StoredArray(const StoredArray&) = delete;
  StoredArray& operator=(const StoredArray&) = delete;
  ~StoredArray();

  Store& store() const { return *store_; }
  IoScheduler io() const { return IoScheduler(*store_); }
  const std::string& path() const { return path_; }
  const ArrayMetadata& metadata() const { return metadata_; }
  const Layout& layout() const { return layout_; }

  // What reads give: the type, and what converts to it. That is null if nothing needs to.
  const DataType& dtype() const { return view_ ? view_->dtype() : metadata_.dtype; }
  const Converter* converter() const {
    return view_ && !view_->changes_nothing() ? view_.get() : nullptr;
  }
  // Null unless this is a view, which may change only the attributes.
  const std::shared_ptr<const Converter>& view() const { return view_; }

  // Null if reads go to the store every time.
  Cache::State* cache() const { return cache_ ? &state_of(*cache_) : nullptr; }
  bool has_disk_cache() const;
  // Opens an object for reading, through the disk cache if there is one.
  std::shared_ptr<const Snapshot> open_object(const std::string& key, FirstRead first) const;
  // The store's identity of the array's folder, found when it is first needed.
  const std::string& identity() const;
  // A hash that differs between arrays whose chunks decode differently. It is 0 without a cache.
  std::size_t fingerprint() const { return fingerprint_; }

  // Whether objects hold an index and chunks that can be read alone. Shards inside another codec do
  // not count: the engine sees them as plain chunks.
  bool is_sharded() const { return sharding_.has_value(); }
  const std::optional<Sharding>& sharding() const { return sharding_; }
  // The fill value, or the type's default for format 2's null.
  const FillElement& fill() const { return fill_; }

  // The codecs for a chunk of that shape. They are built in `own` if the shape is not the usual
  // one.
  const CodecChain& chain(DimsView chunk_shape, std::optional<CodecChain>& own) const;
  // The codecs of the largest chunk.
  const CodecChain& chain() const { return chain_; }
  // How the shard at that position in the grid of objects is indexed.
  const ShardFormat& shard_format(DimsView object, std::optional<ShardFormat>& own) const;

  // About the most that a shard's index takes in memory.
  std::uint64_t index_bytes() const { return shard_format_ ? shard_format_->index_size() : 0; }

  std::string key(DimsView object) const;
  // The key of `name` in the array's folder.
  std::string key_of(std::string_view name) const;

  const Freshness& freshness() const { return freshness_; }

  // Runs `work`, and adds `key` to what it throws.
  template <class Work>
  auto at_key(std::string_view key, const Work& work) const {
    return located(*store_, key, work);
  }

 private:
  std::shared_ptr<Store> store_;
  std::string path_;
  ArrayMetadata metadata_;
  std::optional<Sharding> sharding_;
  CodecChain chain_;
  std::optional<ShardFormat> shard_format_;
  Layout layout_;
  FillElement fill_;
  std::optional<Cache> cache_;
  std::size_t fingerprint_ = 0;
  Freshness freshness_;
  std::shared_ptr<const Converter> view_;
  mutable std::atomic<const std::string*> identity_ = nullptr;
};

// Calls `visit` with the grid position of every stored object, also those outside the shape.
void for_each_stored_object(const StoredArray& array, FunctionRef<void(DimsView)> visit);

// The codecs of a new array, checked strictly, with their settings completed.
std::vector<CodecSpec> complete_codecs(const ArrayMetadata& metadata);

}  // namespace blazarr
