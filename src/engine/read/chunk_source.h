// Brings each chunk of one read to its sink, through the array's cache if it has one.
#pragma once

#include "engine/cache/chunk_cache.h"
#include "engine/read/read.h"
#include "runtime/parallel.h"

namespace blazarr {

struct PieceAddress {
  const Plan::Object& object;
  std::int64_t piece;
  const std::string& key;
  // The version of the shard that is being read, or 0 for a plain chunk.
  std::uint64_t version = 0;
};

// Shared by the read's threads.
class ChunkSource {
 public:
  ChunkSource(const StoredArray& array, const Plan& plan, const ChunkSink& sink, CacheUse use);

  bool has_cache() const { return session_.has_value(); }

  ReadCheck& check() const { return check_; }

  enum class Cached : std::uint8_t { kNothing, kSome, kServed };
  // Serves all of an object's pieces if the cache has them in one version, and else none.
  Cached serve_if_all_cached(const Plan::Object& object, const std::string& key,
                             const ParallelOptions& loop) const;
  // Returns false if that version of the chunk is not in the cache.
  bool serve_cached(const PieceAddress& address) const;
  // `encoded` is null for an absent chunk.
  void serve_stored(const PieceAddress& address, CodecInput* encoded) const;

 private:
  using Pin = Cache::State::Pin;

  CacheKey cache_key_of(const PieceAddress& address) const;
  void serve_pinned(const PieceAddress& address, const Pin& pin) const;
  // Decodes the chunk into the cache and serves it. Returns false, having served nothing, if the
  // cache has no space.
  bool load(Pin& pin, const Placement& placement, const CodecChain& chain,
            CodecInput& encoded) const;
  void load_strings(Pin& pin, const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const;

  const StoredArray& array_;
  const ChunkSink& sink_;
  mutable std::optional<Cache::State::Session> session_;
  mutable ReadCheck check_;
};

}  // namespace blazarr
