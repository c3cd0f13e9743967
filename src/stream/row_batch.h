// Rows on their way from a lane's buffer into the store.
#pragma once

#include "engine/device.h"
#include "engine/write/chunk_builder.h"
#include "store/local/spool.h"
#include "stream/buffer_pool.h"
#include "stream/row_layout.h"

namespace blazarr {

// Rows of one lane, within one chunk along the row axis. They are in memory or in a spool.
class Batch {
 public:
  // About what it takes to keep track of one.
  static constexpr std::uint64_t kBookkeepingBytes = 320;

  // What the batch has of one chunk.
  struct Part {
    // These number the object in the batch's plan, and the piece in that object.
    std::int64_t object = 0;
    std::int64_t piece = 0;
    std::int64_t slot = 0;
    // In the spool: the encoded chunk if the part is all of it, else the part's elements. Nothing
    // for a chunk that is left out.
    std::optional<ByteRange> spooled = {};
    bool is_encoded = false;
  };

  // If `on_device` is not null, the rows are there, and `buffer` is to get them.
  Batch(const RowLayout& layout, const WriteOptions& options, std::int64_t lane, RowRange rows,
        BufferPool::Buffer buffer, device::Block on_device);

  std::int64_t lane() const { return lane_; }
  RowRange rows() const { return rows_; }
  // The bytes that it holds in memory, with an allowance for keeping track of it.
  std::uint64_t memory() const;

  // Frees the buffer, and returns the bytes that the spool took. If it throws, nothing has changed.
  std::int64_t move_to(std::shared_ptr<Spool> spool);

  // Once it is merged. Closing a large spool takes time, so this is not left to the destructor.
  void leave_spool() { spooled_.reset(); }

  struct Written {
    std::string key;
    bool is_synced = false;
  };

  // Commits batches of one band, in one commit for each object. No folder is synced yet.
  static std::vector<Written> merge(std::span<Batch* const> batches, const StreamOptions& options);

 private:
  class Edit;

  void leave_device();
  Plan plan() const { return layout_.plan(lane_, rows_); }
  // For each part, in order of object.
  void for_each_part(FunctionRef<void(const Part&, const Plan::Object&)> visit) const;
  ByteSpan read(ByteRange spooled, Scratch& scratch) const;

  const RowLayout& layout_;
  WriteOptions options_;
  std::int64_t lane_;
  RowRange rows_;
  BufferPool::Buffer buffer_;
  device::Block on_device_;
  std::unique_ptr<SpooledValue> spooled_;
  // Listed once they are needed.
  std::vector<Part> parts_;
};

}  // namespace blazarr
