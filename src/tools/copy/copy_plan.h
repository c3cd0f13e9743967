// All that a copy or a pyramid will do, which is worked out before anything is written.
//
// Given the same source, options and memory limit, every process arrives at the same tasks,
// whatever its number of threads.
#pragma once

#include <deque>

#include "tools/copy/source_hierarchy.h"
#include "tools/copy/step.h"
#include "tools/copy/unfinished_copy.h"

namespace blazarr {

// Tasks that may run in any order, once the phases before them are done.
struct Phase {
  // The number of its first task in the whole copy.
  std::int64_t first = 0;
  TaskList tasks = {};
  std::uint64_t task_bytes = 0;
  std::uint64_t thread_bytes = 0;
  bool needs_calling_thread = false;
  // The paths of the scratch arrays that it makes, and of those that it is the last to read.
  std::vector<std::string> writes = {};
  std::vector<std::string> reads = {};

  std::int64_t end() const { return first + tasks.count(); }

  // Takes a `Step` or the like, which must outlive the phase unless its tasks own it.
  void add(const auto& step) {
    tasks.add(step.tasks());
    task_bytes = std::max(task_bytes, step.task_bytes());
    thread_bytes = std::max(thread_bytes, step.thread_bytes());
    needs_calling_thread |= step.needs_calling_thread();
  }
};

class CopyPlan {
 public:
  // `fill` calls the functions that add to the plan.
  CopyPlan(const Location& source, std::uint64_t memory, FunctionRef<void(CopyPlan&)> fill);
  CopyPlan(const CopyPlan&) = delete;
  CopyPlan& operator=(const CopyPlan&) = delete;

  // Lists the source's chunks.
  const SourceHierarchy& add_source(SourceHierarchy source);
  // The root comes first.
  void add_node(TargetNode node);
  // Adds the steps of `plan_rechunk_steps`.
  void add_steps(std::vector<Step> steps);
  // Adds a step to a phase that is yet to be added.
  void add_step(Step step, Phase& phase);
  // Phases that have the same tasks have the same description.
  void add_phase(Phase phase, std::string_view description);
  void consolidate() { is_consolidated_ = true; }

  std::uint64_t memory() const { return record_.memory; }
  std::span<const TargetNode> nodes() const { return nodes_; }
  std::span<const Phase> phases() const { return phases_; }
  bool is_consolidated() const { return is_consolidated_; }
  // The record with which the copy starts.
  const CopyRecord& record() const { return record_; }
  std::uint64_t bytes_before(std::int64_t task) const;

  // Throws `ArgumentError` if the target overlaps a source.
  void check_no_overlap(const Location& target) const;

 private:
  CopyRecord record_;
  Fingerprint contents_;
  Fingerprint plan_;
  std::deque<SourceHierarchy> sources_;
  std::vector<TargetNode> nodes_;
  std::deque<Step> steps_;
  std::vector<Phase> phases_ = {{}};
  bool is_consolidated_ = false;
};

// A copy or a pyramid that is yet to be planned.
struct CopyJob {
  Location source;
  Location target;
  bool overwrite = false;
  bool resume = false;
  std::optional<std::uint64_t> memory = {};
  ProgressCallback progress = {};
  // The nodes go to the destination, which differs from `target` if they replace a node there.
  std::function<void(CopyPlan&, UnfinishedCopy& destination)> fill_plan;
};

CopyJob make_job(const CopySource& source, const Location& target, const CopyOptions& options);

}  // namespace blazarr
