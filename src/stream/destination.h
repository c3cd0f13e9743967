// One array that a stream writes to, with its progress and its spool.
#pragma once

#include "base/mutex.h"
#include "store/local/spool.h"
#include "stream/progress.h"
#include "stream/row_layout.h"

namespace blazarr {

// Throws `UnsupportedError` unless the chunk grid is regular. Rows are planned on the grid that the
// array had at first, so growing must not change that grid.
void check_regular_grid(const Array& array);

class Destination {
 public:
  // Refreshes `array`, so `found` is read before the shape, as node/progress_record.h asks of a
  // reader. Throws if rows cannot be streamed along that axis as `options` ask.
  Destination(std::string name, const Array& array, std::size_t axis, const StreamOptions& options,
              const std::optional<ProgressRecord>& found);

  const RowLayout& layout() const { return layout_; }
  const StreamOptions& options() const { return options_; }
  Progress& progress() { return progress_; }

  // Returns the spool to add to now: a temporary file for rows that wait for a merge. Thread-safe.
  std::shared_ptr<Spool> spool();
  // Counts bytes that were added to spools or, if negative, that are no longer needed. Thread-safe.
  void count_spooled(std::int64_t bytes);

  // Describes a failure to write rows of `lane`, or without a lane, to record the progress.
  StreamFailure failure(std::optional<std::int64_t> lane, RowRange rows,
                        const std::exception_ptr& cause) const;

 private:
  std::string name_;
  StreamOptions options_;
  RowLayout layout_;
  Progress progress_;

  Mutex mutex_;
  std::weak_ptr<Spool> spool_ GUARDED_BY(mutex_);
  std::int64_t in_this_spool_ GUARDED_BY(mutex_) = 0;
  std::int64_t in_all_spools_ GUARDED_BY(mutex_) = 0;
};

}  // namespace blazarr
