// Reads a snapshot on behalf of a codec, and starts again when another writer gets in the way.
#pragma once

#include "base/function_ref.h"
#include "blazarr/codec.h"
#include "blazarr/store.h"
#include "runtime/scratch.h"

namespace blazarr {

// Thrown by a read from a snapshot whose version can no longer be had.
struct VersionGone : std::exception {};

// Calls `attempt` until it returns true without throwing `VersionGone`. An attempt fails only
// because another writer succeeded, so the store as a whole makes progress.
void retry_on_conflict(FunctionRef<bool()> attempt);

// A range of a snapshot, read when a codec asks for it.
class SnapshotInput final : public CodecInput {
 public:
  SnapshotInput(const Snapshot& snapshot, ByteRange range);
  explicit SnapshotInput(const Snapshot& snapshot)
      : SnapshotInput(snapshot, {.offset = 0, .size = snapshot.size()}) {}

  std::uint64_t size() const override { return range_.size; }
  std::optional<ByteSpan> in_memory() const override { return bytes_; }
  ByteSpan all() override;
  ByteSpan fetch(std::uint64_t offset, MutableByteSpan buffer) const override;

  struct PlaceInFile {
    int descriptor;
    std::uint64_t offset;
  };
  // Nothing unless the bytes are still in a local file.
  std::optional<PlaceInFile> place_in_file() const;

 private:
  const Snapshot& snapshot_;
  ByteRange range_;
  std::optional<ByteSpan> bytes_;
  Scratch scratch_;
};

}  // namespace blazarr
