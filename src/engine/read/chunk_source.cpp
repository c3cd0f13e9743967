#include "engine/read/chunk_source.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "engine/cache/invalidation.h"
#include "engine/read/decode.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

Admission admission_for(const StoredArray& array, const Plan& plan, CacheUse use) {
  const std::uint64_t bytes =
      saturating_multiply(plan.piece_count(), array.chain().decoded_format().max_size);
  if (bytes > array.cache()->capacity()) return Admission::kScan;
  return use == CacheUse::kPrefetch ? Admission::kPrefetch : Admission::kOrdinary;
}

}  // namespace

void ChunkSink::take_encoded(const Placement& placement, const CodecChain& chain,
                             CodecInput& encoded) const {
  ChainScratch scratch;
  take_decoded(placement, decode_whole(chain, encoded, scratch).data());
}

ChunkSource::ChunkSource(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                         CacheUse use)
    : array_(array),
      sink_(sink),
      check_(array.freshness(), plan, array.cache() != nullptr && use != CacheUse::kNone) {
  if (array.cache() == nullptr || use == CacheUse::kNone) return;
  session_.emplace(*array.cache(), array.identity(), admission_for(array, plan, use));
}

auto ChunkSource::serve_if_all_cached(const Plan::Object& object, const std::string& key,
                                      const ParallelOptions& loop) const -> Cached {
  if (!session_) return Cached::kNothing;
  if (!array_.is_sharded())
    return serve_cached({object, 0, key}) ? Cached::kServed : Cached::kNothing;
  std::vector<Pin> pins;
  bool is_complete = true;
  for (std::int64_t piece = 0; piece < object.piece_count(); ++piece, checkpoint()) {
    std::optional<Pin> pin = session_->find(cache_key_of({object, piece, key}));
    is_complete = is_complete && pin && (pins.empty() || pin->version() == pins[0].version());
    if (pin) pins.push_back(std::move(*pin));
    if (!is_complete && !pins.empty()) break;
  }
  if (!is_complete) {
    session_->watch_changes();
    return pins.empty() ? Cached::kNothing : Cached::kSome;
  }
  parallel_for(std::ssize(pins), loop, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) serve_pinned({object, i, key}, pins[i]);
  });
  return Cached::kServed;
}

bool ChunkSource::serve_cached(const PieceAddress& address) const {
  if (!session_) return false;
  const std::optional<Pin> pin = session_->find(cache_key_of(address));
  if (!pin || pin->version() != address.version) return false;
  serve_pinned(address, *pin);
  return true;
}

void ChunkSource::serve_pinned(const PieceAddress& address, const Pin& pin) const {
  checkpoint();
  Placement placement;
  address.object.place(address.piece, placement);
  pin.count_use(placement.piece.chunk_offset);
  sink_.take_decoded(placement, pin.data());
}

void ChunkSource::serve_stored(const PieceAddress& address, CodecInput* encoded) const {
  checkpoint();
  Placement placement;
  address.object.place(address.piece, placement);
  if (encoded == nullptr) {
    trace::count(trace::Counter::kChunksMissing);
    check_.note_absent();
  }
  std::optional<CodecChain> own;
  const CodecChain& chain =
      encoded != nullptr ? array_.chain(placement.shape, own) : array_.chain();
  if (session_) {
    std::optional<Pin> pin = session_->find_or_claim(cache_key_of(address), address.version);
    if (pin && !pin->must_load()) {
      pin->count_use(placement.piece.chunk_offset);
      return sink_.take_decoded(placement, pin->data());
    }
    trace::count(trace::Counter::kCacheMisses);
    if (pin && encoded == nullptr && pin->allocate(0)) pin->publish(placement.piece.chunk_offset);
    if (pin && encoded != nullptr && load(*pin, placement, chain, *encoded)) return;
    if (!pin || pin->must_load()) trace::count(trace::Counter::kCacheRefusals);
  }
  if (encoded == nullptr) return sink_.take_decoded(placement, nullptr);
  sink_.take_encoded(placement, chain, *encoded);
}

CacheKey ChunkSource::cache_key_of(const PieceAddress& address) const {
  return cache_key(array_, address.key,
                   array_.is_sharded() ? address.object.slot(address.piece) : 0,
                   address.object.chunk(address.piece));
}

bool ChunkSource::load(Pin& pin, const Placement& placement, const CodecChain& chain,
                       CodecInput& encoded) const {
  if (array_.metadata().dtype.has_variable_size()) {
    load_strings(pin, placement, chain, encoded);
    return true;
  }
  const MutableByteSpan chunk =
      pin.allocate(chain.decoded_format().max_size).value_or(MutableByteSpan());
  if (chunk.empty()) return false;
  ChainScratch scratch;
  decode_into(chain, encoded, chunk, scratch);
  pin.publish(placement.piece.chunk_offset);
  sink_.take_decoded(placement, chunk.data());
  return true;
}

// The size of strings is known only once they are decoded. In the cache, the characters follow the
// views.
void ChunkSource::load_strings(Pin& pin, const Placement& placement, const CodecChain& chain,
                               CodecInput& encoded) const {
  ChainScratch scratch;
  const ByteSpan views = decode_whole(chain, encoded, scratch);
  std::size_t size = views.size();
  for (std::size_t at = 0; at < views.size(); at += kViewSize) {
    size += load_le<std::string_view>(&views[at]).size();
  }
  if (const std::optional<MutableByteSpan> block = pin.allocate(size)) {
    char* next = reinterpret_cast<char*>(block->data() + views.size());
    for (std::size_t at = 0; at < views.size(); at += kViewSize) {
      const auto text = load_le<std::string_view>(&views[at]);
      store_le(block->data() + at, std::string_view(next, text.size()));
      next = std::ranges::copy(text, next).out;
    }
    pin.publish(placement.piece.chunk_offset);
  }
  sink_.take_decoded(placement, views.data());
}

}  // namespace blazarr
