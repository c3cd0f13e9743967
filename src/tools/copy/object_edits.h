// The two `ObjectEdit`s of a copy. Each writes a whole chunk or shard, and fetches nothing old.
#pragma once

#include <map>
#include <mutex>

#include "engine/write/commit.h"
#include "plan/box.h"

namespace blazarr {

class WholeObjectEdit : public ObjectEdit {
 public:
  std::vector<Target> targets() const final;
  Coverage coverage() const final { return Coverage::kWhole; }

 protected:
  explicit WholeObjectEdit(const Plan::Object& object) : object_(object) {}
  ~WholeObjectEdit() = default;

  const Plan::Object& object() const { return object_; }

 private:
  Plan::Object object_;
};

// Encodes the chunks from values in memory.
class NewChunks final : public WholeObjectEdit {
 public:
  // If `checked`, it throws `UnsupportedError` for a chunk that would decode to other values.
  NewChunks(const StoredArray& array, const Plan::Object& object, const std::byte* values,
            bool checked)
      : WholeObjectEdit(object), array_(array), values_(values), checked_(checked) {}

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                 EncodeScratch& scratch) const override;

 private:
  void check(const Placement& placement, ByteSpan encoded, ChainScratch& scratch) const;

  const StoredArray& array_;
  const std::byte* values_;
  bool checked_;
};

// Takes the chunks, still encoded, from an array with the same chunk shape and codecs. They are
// fetched a window at a time, so that neighbours share a request and a shard of any size streams
// through.
class MovedChunks final : public WholeObjectEdit {
 public:
  MovedChunks(const StoredArray& source, const Plan::Object& object, const Box& elements,
              std::uint64_t window_bytes);

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                 EncodeScratch& scratch) const override;

 private:
  class Window;

  std::shared_ptr<const Window> window_with(const Dims& chunk) const;

  const StoredArray& source_;
  Box chunks_;
  Dims window_shape_;
  // Guards `windows_`. It is held during a fetch, so a thread that waits must be able to time out
  // and run a checkpoint.
  mutable std::timed_mutex mutex_;
  // The latest few windows, by the number of their first chunk.
  mutable std::map<std::int64_t, std::shared_ptr<const Window>> windows_;
};

}  // namespace blazarr
