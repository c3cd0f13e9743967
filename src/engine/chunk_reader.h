// The last steps of a read, for one chunk: decode and scatter.
#pragma once

#include <atomic>

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "plan/plan.h"

namespace blazarr {

// Shared by the threads of one read.
class ChunkReader {
 public:
  ChunkReader(const StoredArray& array, std::byte* out, const ReadOptions& options)
      : array_(array), out_(out), options_(options) {}

  // `encoded` is null for an absent chunk.
  void read(const Placement& placement, CodecInput* encoded) const;

  // Whether the chunk is best left to `read` to fetch, rather than fetched with its neighbours.
  bool fetches_in_place() const { return options_.zero_copy && array_.chain().is_uncompressed(); }

  // Scratch memory that each thread needs for that plan.
  std::uint64_t scratch_bytes(const Plan& plan) const;

 private:
  void fill(const Piece& piece) const;
  void read_uncompressed(const CodecChain& chain, CodecInput& encoded, const Piece& piece) const;
  void decode(const CodecChain& chain, CodecInput& encoded, Piece piece) const;

  const StoredArray& array_;
  std::byte* out_;
  ReadOptions options_;
  mutable std::atomic<bool> array_checked_ = false;
};

}  // namespace blazarr
