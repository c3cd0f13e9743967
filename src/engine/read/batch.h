// Reads many selections, of any arrays, in one call.
#pragma once

#include "engine/read/scatter.h"

namespace blazarr {

struct BatchMember {
  const StoredArray& array;
  const Plan& plan;
  Scatter scatter;
  // Where the output is. For a device, the scatter is never run, and only describes that output.
  int device = kHost;
};

// Each chunk is fetched and decoded once for each device, however many members want it and through
// whichever handles. The arrays share the cores.
void read_members(std::span<const BatchMember> members);

// The members that want something of one stored array.
using Members = std::vector<const BatchMember*>;

// Whether all the members' handles have the same cache. Only then does their read use it, since one
// handle's cache may hold chunks that are stale for another.
bool have_one_cache(const Members& members);

class BatchSink;

// Calls `read` with the sink for one array. `joined` is null if `first` is its only member.
using WithSink = FunctionRef<void(const BatchMember& first, const BatchSink* joined,
                                  FunctionRef<void(const ChunkSink&)> read)>;

// Reads each array into the sink that `with_sink` gives it, or into host memory if that is null.
void read_all(std::span<Members> arrays, const WithSink* with_sink);

}  // namespace blazarr
