// Rows on their way from a lane's buffer into the store.
#pragma once

#include "engine/device.h"
#include "engine/write/chunk_builder.h"
#include "store/local/spool.h"
#include "stream/buffer_pool.h"
#include "stream/row_layout.h"

namespace blazarr {

// Rows of one lane, within one chunk along the row axis. They are in memory or in a spool.
class RowBatch {
 public:
  // About how much memory it takes to keep track of a batch.
  static constexpr std::uint64_t kBookkeepingBytes = 320;

  // If `on_device` is not null, the rows are there, and are later copied to `buffer`.
  RowBatch(const RowLayout& layout, const WriteOptions& options, std::int64_t lane, RowRange rows,
           BufferPool::Buffer buffer, device::Block on_device);

  std::int64_t lane() const { return lane_; }
  RowRange rows() const { return rows_; }
  // The size of the buffer plus `kBookkeepingBytes`, or 0 once the rows are in a spool.
  std::uint64_t memory() const;
  // The bytes that `move_to_spool` wrote.
  std::int64_t spooled_bytes() const { return spooled_bytes_; }

  // Writes the rows to `spool`, and frees the buffer. If it throws, the rows are still in memory.
  void move_to_spool(std::shared_ptr<Spool> spool);

  // Call this after the merge. Closing a large spool takes time, so it is not left to the
  // destructor, which runs under the scheduler's lock.
  void release_spool() { spooled_.reset(); }

  struct Written {
    std::string key;
    bool is_synced = false;
  };

  // Commits batches of one band, in one commit for each object. No folder is synced yet.
  static std::vector<Written> merge(std::span<RowBatch* const> batches,
                                    const StreamOptions& options);

 private:
  class Edit;

  // The batch's share of one chunk.
  struct Part {
    // These number the object in the batch's plan, and the piece in that object.
    std::int64_t object = 0;
    std::int64_t piece = 0;
    std::int64_t slot = 0;
    // Where the part is in the spool: as an encoded chunk if it is a whole chunk, and otherwise as
    // plain elements. It is empty if the part is in memory, or is a chunk that is left out.
    std::optional<ByteRange> spooled = {};
    bool is_encoded = false;
  };

  void download();
  Plan plan() const { return layout_.plan(lane_, rows_); }
  // Visits the parts in order of object.
  void for_each_part(FunctionRef<void(const Part&, const Plan::Object&)> visit) const;
  ByteSpan read(ByteRange spooled, Scratch& scratch) const;

  const RowLayout& layout_;
  WriteOptions options_;
  std::int64_t lane_;
  RowRange rows_;
  BufferPool::Buffer buffer_;
  device::Block on_device_;
  std::unique_ptr<SpooledValue> spooled_;
  std::int64_t spooled_bytes_ = 0;
  // This is empty until the batch is spooled or merged.
  std::vector<Part> parts_;
};

}  // namespace blazarr
