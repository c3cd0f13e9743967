// Plans the steps that copy one array within a memory limit.
//
// Usually there is one step. Two cases each add a step through a scratch array:
// - The chunk shapes differ so much that blocks that fit in memory would cut each source chunk many
//   times. The values first go to an intermediate array whose chunks suit both sides.
// - A target shard does not fit in memory. Its chunks are first encoded into smaller shards, and
//   then streamed into it.
#pragma once

#include "tools/copy/step.h"
#include "tools/copy/target_metadata.h"

namespace blazarr {

// A second pass costs about as much as decoding the source twice more.
inline constexpr double kMaxRepeats = 3;

struct RechunkRequest {
  SourceChunks source;
  std::shared_ptr<const StoredArray> target;
  const TargetMetadata& target_metadata;
  std::uint64_t memory = 0;
  // Scratch arrays get this path with a number added.
  Location scratch;
};

// An array with no documents, which has the shape, the type and the fill value of `like`.
std::shared_ptr<const StoredArray> scratch_array(const Location& place, const StoredArray& like,
                                                 const Shape& shards, const Shape& chunks,
                                                 std::vector<CodecSpec> codecs);

// Each step but the last writes a scratch array, which the next reads.
std::vector<Step> plan_rechunk_steps(const RechunkRequest& request);

}  // namespace blazarr
