// The interface through which a read delivers its chunks.
#pragma once

#include "blazarr/array.h"
#include "blazarr/errors.h"
#include "codec/chain.h"
#include "plan/plan.h"

namespace blazarr {

// A caller that comes back for the chunks between those of one read skips them, or it would fetch
// them again and again.
enum class Gaps : std::uint8_t { kMayFetch, kSkip };

// What a read does with each chunk. Called from several threads, and again after a conflict.
class ChunkSink {
 public:
  // `chunk` is whole and decoded, or null if it is absent.
  virtual void take_decoded(const Placement& placement, const std::byte* chunk) const = 0;

  // Takes a chunk that no cache will keep, so the sink may decode only part of it. By default, it
  // decodes the whole chunk and calls `take_decoded`.
  virtual void take_encoded(const Placement& placement, const CodecChain& chain,
                            CodecInput& encoded) const;

  // Whether the sink reads each chunk straight into place, so that ranges must not be merged.
  virtual bool fetches_in_place() const { return false; }

  // Whether bytes between wanted chunks may be fetched too, to save a request.
  virtual Gaps gaps() const { return Gaps::kMayFetch; }

  // Scratch memory that each thread needs.
  virtual std::uint64_t scratch_bytes(const CodecChain& chain, const Plan& /*plan*/) const {
    return chain.scratch_bytes();
  }

 protected:
  ~ChunkSink() = default;
};

inline void check_may_be_absent(Missing missing) {
  if (missing == Missing::kRaise) throw ChunkNotFoundError("the chunk is not stored");
}

}  // namespace blazarr
