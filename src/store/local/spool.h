// Holds values on disk until they are written to their destination.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "store/local/file_snapshot.h"

namespace blazarr {

// A file without a name, so that a killed process leaves nothing. Threads append to it in parallel.
// Space is never reused, so a range of it stays valid, in a forked child too.
class Spool {
 public:
  // Makes the file in the folder of `beside`, so on the file system that the values are bound for.
  explicit Spool(const KeyPath& beside);

 private:
  friend class SpooledValue;

  KeyPath beside_;
  File file_;
  std::atomic<std::uint64_t> size_ = 0;
};

// Makes a spool in the system's folder for temporary files.
std::shared_ptr<Spool> temporary_spool();

// A value in a spool. One thread writes it, and then any thread may read it.
class SpooledValue final : public Snapshot {
 public:
  explicit SpooledValue(std::shared_ptr<Spool> spool) : spool_(std::move(spool)) {}

  void append(ByteSpan bytes);
  void rewrite_start(ByteSpan bytes);

  std::uint64_t size() const override { return extents_.empty() ? 0 : extents_.back().end; }
  bool read(std::span<const ReadRequest> requests) const override;

 private:
  // The part of the value from the previous extent's end to `end`.
  struct Extent {
    std::uint64_t end;
    std::uint64_t shift;  // from an offset in the value to one in the spool
  };

  // Calls `use(offset in the spool, part)` on each contiguous part of `range`. A part's offset
  // counts from the start of `range`.
  void for_each_part(ByteRange range, FunctionRef<void(std::uint64_t, ByteRange)> use) const;

  std::shared_ptr<Spool> spool_;
  std::vector<Extent> extents_;
};

}  // namespace blazarr
