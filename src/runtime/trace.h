// What the engine tells a profile. With none running, each call here is one load and one branch.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace blazarr::trace {

enum class Counter : std::uint8_t {
  kReads,
  kWrites,
  kRequests,
  kBytesRead,
  kBytesWritten,
  kBytesRewritten,
  kBytesReturned,
  kBytesDecoded,
  kBytesCopied,
  kChunksDecoded,
  kChunksEncoded,
  kChunksMerged,
  kChunksMissing,
  kCacheHits,
  kCacheMisses,
  kCacheEvictions,
  kCacheRefusals,
  kConflicts,
  kRetries,
  kFallbacks,
  kBytesToGpu,
  kBytesFromGpu,
  kBytesByCufile,
  kGpuDecoded,
  kGpuEncoded,
  kGpuRefusals,
  kCount,
};

enum class Stage : std::uint8_t {
  kRead,
  kWrite,
  kPlan,
  kFetch,
  kDecode,
  kCopy,
  kInterpolate,
  kEncode,
  kCommit,
  kWait,
  kCount,
};

// How many recordings are running.
inline constinit std::atomic<int> recordings;

inline bool is_on() { return recordings.load(std::memory_order_relaxed) != 0; }

void add_to_counter(Counter counter, std::uint64_t amount);
void add_to_held_bytes(std::int64_t change);

inline void count(Counter counter, std::uint64_t amount = 1) {
  if (is_on()) add_to_counter(counter, amount);
}

// Counts this thread's time towards `stage` while the span lives.
class Span {
 public:
  explicit Span(Stage stage) : stage_(stage) {
    if (is_on()) begin();
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (start_ != 0) end();
  }

 private:
  void begin();
  void end();

  Stage stage_;
  std::int64_t start_ = 0;
  std::int64_t inner_nanoseconds_ = 0;
  Span* outer_ = nullptr;
};

// Working memory, which counts towards a profile's peak.
class HeldBytes {
 public:
  HeldBytes() = default;
  HeldBytes(HeldBytes&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  HeldBytes& operator=(HeldBytes&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~HeldBytes() { set(0); }

  void set(std::uint64_t bytes) {
    const auto counted = static_cast<std::int64_t>(is_on() ? bytes : 0);
    if (counted != bytes_) add_to_held_bytes(counted - std::exchange(bytes_, counted));
  }

 private:
  std::int64_t bytes_ = 0;
};

}  // namespace blazarr::trace
