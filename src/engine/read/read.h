// The read path: plan, locate, merge nearby ranges, fetch, decode, scatter.
#pragma once

#include "engine/read/chunk_sink.h"
#include "engine/stored_array.h"

namespace blazarr {

// What a read does with the array's cache, if it has one.
enum class CacheUse : std::uint8_t { kNone, kRead, kPrefetch };

// Gives `sink` each piece of the plan, on all cores.
void read(const StoredArray& array, const Plan& plan, const ChunkSink& sink, CacheUse use);

}  // namespace blazarr
