// Shares a writer's memory between the lanes' buffers, the queue, and the rows that wait in bands.
#pragma once

#include "stream/scheduler.h"

namespace blazarr {

struct BufferSizes {
  // The rows in a lane's buffer, for each destination.
  std::vector<std::int64_t> buffer_rows;
  Scheduler::Limits limits;
};

// Throws `ArgumentError` for options that are out of range.
BufferSizes choose_buffer_sizes(std::span<const std::shared_ptr<Destination>> destinations,
                                const StreamOptions& options);

}  // namespace blazarr
