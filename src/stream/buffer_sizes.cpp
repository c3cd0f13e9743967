#include "stream/buffer_sizes.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "os/limits.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// Without the `memory` option, the queue is only long enough to even out the work. A producer that
// runs far ahead only fills fresh pages, which leave the CPU's cache before they are encoded.
constexpr std::uint64_t kDefaultQueueBytes = 8 * kMiB;
// The least memory for keeping track of spooled batches. With less, a shard of small chunks would
// be merged too often.
constexpr std::uint64_t kLeastBookkeeping = 32 * kMiB;

std::int64_t useful_rows(const Destination& destination, std::int64_t most) {
  const RowLayout& layout = destination.layout();
  const std::int64_t length = layout.array().metadata().shape[layout.axis()];
  if (!destination.options().grow && length > 0) most = std::min(most, length);
  return std::min(most, layout.most_rows_in_chunk());
}

// More threads than cores only get in the producer's way, unless they wait for a server.
int useful_threads(std::span<const std::shared_ptr<Destination>> destinations) {
  const bool waits = std::ranges::any_of(destinations, [](const auto& destination) {
    return destination->layout().array().io().fetches_ahead();
  });
  return waits ? setting::threads() : std::min(setting::threads(), available_cores());
}

// The memory that is needed to have a buffer of at most `rows` rows open in every lane.
std::uint64_t open_bytes(std::span<const std::shared_ptr<Destination>> destinations,
                         std::int64_t rows) {
  std::uint64_t bytes = 0;
  for (const std::shared_ptr<Destination>& destination : destinations) {
    const RowLayout& layout = destination->layout();
    const std::uint64_t across = saturating_multiply(layout.lane_count(), layout.row_bytes());
    bytes = saturating_add(bytes, saturating_multiply(across, useful_rows(*destination, rows)));
  }
  return bytes;
}

}  // namespace

// Open buffers get at most half the memory, so a push only ever waits for buffers that are being
// written. A buffer of one row is never open, since it is full at once.
BufferSizes choose_buffer_sizes(std::span<const std::shared_ptr<Destination>> destinations,
                                const StreamOptions& options) {
  const int threads = options.threads.value_or(useful_threads(destinations));
  const std::uint64_t memory = options.memory.value_or(setting::memory());
  std::int64_t most = options.buffer_rows.value_or(RowLayout::kUnbounded);
  if (threads < 0) throw ArgumentError("threads cannot be negative");
  if (memory == 0) throw ArgumentError("memory must be positive");
  if (most < 1) throw ArgumentError("buffer_rows must be positive");

  std::int64_t rows = 1;
  while (rows < most) {
    const std::int64_t middle = most - (most - rows) / 2;
    if (open_bytes(destinations, middle) <= memory / 2) {
      rows = middle;
    } else {
      most = middle - 1;
    }
  }

  BufferSizes sizes;
  std::uint64_t largest = 0;
  for (const std::shared_ptr<Destination>& destination : destinations) {
    sizes.buffer_rows.push_back(useful_rows(*destination, rows));
    largest = std::max<std::uint64_t>(largest,
                                      sizes.buffer_rows.back() * destination->layout().row_bytes());
  }
  const std::uint64_t open = std::min(open_bytes(destinations, rows), memory / 2);
  std::uint64_t queued = memory - open - memory / 4;
  if (!options.memory) {
    queued = std::min(queued,
                      std::max(kDefaultQueueBytes, open + saturating_multiply(threads, largest)));
  }
  const std::uint64_t held = std::min(memory - open - queued, memory / 2);
  const std::int64_t batches =
      std::max(kLeastBookkeeping, memory / 2) / RowBatch::kBookkeepingBytes;
  sizes.limits = {
      .threads = threads, .memory = memory, .queued = queued, .held = held, .batches = batches};
  return sizes;
}

}  // namespace blazarr
