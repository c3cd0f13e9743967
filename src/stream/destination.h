// Where the rows of one array go.
#pragma once

#include "store/local/spool.h"
#include "stream/progress.h"
#include "stream/row_layout.h"

namespace blazarr {

// Rows are planned on the grid that the array had at first, which growing must not change.
// Throws `UnsupportedError`.
void check_regular_grid(const Array& array);

class Destination {
 public:
  // Refreshes `array`. Throws if rows cannot be streamed along that axis as `options` ask.
  Destination(std::string name, const Array& array, std::size_t axis, const StreamOptions& options);

  const RowLayout& layout() const { return layout_; }
  const StreamOptions& options() const { return options_; }
  Progress& progress() { return progress_; }

  // The spool to add to now. Thread-safe.
  std::shared_ptr<Spool> spool();
  // Says how many bytes were added to spools, or with a minus, are no longer needed.
  void count_spooled(std::int64_t bytes);

  // Without a lane, it is the failure to record the progress.
  StreamFailure failure(std::optional<std::int64_t> lane, RowRange rows,
                        const std::exception_ptr& cause) const;

 private:
  std::string name_;
  StreamOptions options_;
  std::optional<ProgressRecord> found_;
  RowLayout layout_;
  Progress progress_;

  std::mutex mutex_;
  std::weak_ptr<Spool> spool_;
  std::int64_t in_this_spool_ = 0;
  std::int64_t in_all_spools_ = 0;
};

}  // namespace blazarr
