// Decodes what one array has stored, an object at a time.
#pragma once

#include <atomic>

#include "tools/scan/stored_chunks.h"
#include "tools/tasks.h"
#include "tools/verify/findings.h"

namespace blazarr {

class ArrayCheck {
 public:
  ArrayCheck(std::shared_ptr<const StoredArray> array, const VerifyOptions& options,
             Findings& findings);

  const StoredArray& array() const { return *array_; }

  // Call these in this order. `list` may run on any thread.
  void list();
  TaskGroup decoding();
  void finish();

 private:
  class Sink;

  enum class Checksums : std::uint8_t { kNone, kAll, kInZstdFrames };
  static Checksums checksums_of(const std::vector<CodecSpec>& codecs, const ChunkGrid& grid);

  void decode(const Dims& position);
  void list_missing(const StoredChunks& chunks) const;

  std::shared_ptr<const StoredArray> array_;
  bool require_all_;
  Findings& findings_;
  Checksums checksums_;
  std::optional<StoredChunks> stored_chunks_;
  std::atomic<std::int64_t> decoded_ = 0;
  // The number of stored chunks. All chunks of a damaged object count as stored.
  std::atomic<std::int64_t> present_ = 0;
  std::atomic<bool> lacks_checksum_ = false;
};

}  // namespace blazarr
