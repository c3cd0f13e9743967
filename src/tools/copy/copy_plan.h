// Works out all that a copy will do, before it writes anything.
//
// Given the same source, options and memory limit, every process arrives at the same tasks,
// whatever its number of threads.
#pragma once

#include <deque>

#include "tools/copy/rechunk_steps.h"
#include "tools/copy/unfinished_copy.h"
#include "tools/scan/hierarchy.h"

namespace blazarr {

// Tasks that may run in any order, once the phases before them are done.
struct Phase {
  // The number of its first task in the whole copy.
  std::int64_t first = 0;
  TaskList tasks = {};
  std::uint64_t task_bytes = 0;
  std::uint64_t thread_bytes = 0;
  bool needs_calling_thread = false;
  // The paths of the scratch arrays that it reads and writes, if any.
  std::optional<std::string> reads = {};
  std::optional<std::string> writes = {};

  std::int64_t end() const { return first + tasks.count(); }
  void add(const Step& step);
};

struct CopySource {
  Location location;
  // Empty unless the source is a view of the array there.
  ViewCalls view_calls = {};

  static CopySource of(const Array& array);
};

class CopyPlan {
 public:
  // The copy is built at `destination`. That differs from `target` if it replaces a node there.
  CopyPlan(const CopySource& source, const Location& target, UnfinishedCopy& destination,
           const CopyOptions& options, std::uint64_t memory);
  CopyPlan(const CopyPlan&) = delete;
  CopyPlan& operator=(const CopyPlan&) = delete;

  std::span<const TargetNode> nodes() const { return nodes_; }
  std::span<const Phase> phases() const { return phases_; }
  bool is_consolidated() const { return hierarchy_.is_consolidated; }
  // The record with which the copy starts.
  const CopyRecord& record() const { return record_; }
  std::uint64_t bytes_before(std::int64_t task) const;

  // Throws `ArgumentError` if the target overlaps the source.
  void check_no_overlap(const Location& target) const;

 private:
  struct ArrayEntry {
    std::size_t node = 0;
    SourceChunks source;
    std::optional<DimensionNames> dimensions;
    std::shared_ptr<const StoredArray> target = {};
    TargetMetadata target_metadata = {};
    std::string contents = {};
  };

  void open_arrays(const ViewCalls& view_calls);
  void describe_npy(UnfinishedCopy& destination, const CopyOptions& options);
  void describe_nodes(const Location& home, std::optional<int> zarr_format,
                      const CopyOptions& options);
  void list_arrays();
  // Returns a description of each step.
  std::vector<std::string> plan_steps(const Location& home);
  SourceArray source_of(const ArrayEntry& array) const;

  Location source_;
  Hierarchy hierarchy_;
  CopyRecord record_;
  std::vector<ArrayEntry> arrays_;
  std::vector<TargetNode> nodes_;
  std::deque<Step> steps_;
  std::vector<Phase> phases_;
};

}  // namespace blazarr
