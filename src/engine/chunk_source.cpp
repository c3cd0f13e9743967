#include "engine/chunk_source.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "engine/cache_updates.h"
#include "engine/decode.h"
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
    : array_(array), sink_(sink) {
  if (array.cache() == nullptr || use == CacheUse::kNone) return;
  session_.emplace(*array.cache(), array.identity(), admission_for(array, plan, use));
}

bool ChunkSource::serve_cached(const PieceAddress& address) const {
  if (!session_) return false;
  checkpoint();
  const std::optional<Pin> pin = session_->find(key_of(address));
  if (!pin) return false;
  Placement placement;
  address.object.place(address.piece, placement);
  pin->count_use(placement.piece.chunk_offset);
  sink_.take_decoded(placement, pin->data());
  return true;
}

void ChunkSource::serve_stored(const PieceAddress& address, CodecInput* encoded) const {
  checkpoint();
  Placement placement;
  address.object.place(address.piece, placement);
  if (encoded == nullptr) note_absent();
  std::optional<CodecChain> own;
  const CodecChain& chain =
      encoded != nullptr ? array_.chain(placement.shape, own) : array_.chain();
  if (session_) {
    std::optional<Pin> pin = session_->find_or_claim(key_of(address));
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

CacheKey ChunkSource::key_of(const PieceAddress& address) const {
  return cache_key(array_, address.key,
                   array_.is_sharded() ? address.object.slot(address.piece) : 0,
                   address.object.chunk(address.piece));
}

void ChunkSource::note_absent() const {
  trace::count(trace::Counter::kChunksMissing);
  if (array_checked_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(checking_array_);
  if (!array_checked_) array_.check_exists();
  array_checked_ = true;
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

// Their size is known only once they are decoded. The characters are kept behind the views.
void ChunkSource::load_strings(Pin& pin, const Placement& placement, const CodecChain& chain,
                               CodecInput& encoded) const {
  constexpr std::size_t kViewSize = sizeof(std::string_view);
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
