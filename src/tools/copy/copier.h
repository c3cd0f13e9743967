// Carries out a copy or a pyramid, alone or with helper processes. unfinished_copy.h states the
// protocol.
#pragma once

#include "node/overwrite/replacement.h"
#include "tools/copy/copy_plan.h"

namespace blazarr {

// Other processes, each with a `Copier` of the same source, target and options.
struct Helpers {
  int count = 1;
  // Makes the helpers call `Copier::help` on these tasks, and returns once all are done.
  std::function<void(const std::string& run, std::int64_t begin, std::int64_t end)> run;
};

class Copier {
 public:
  // Plans the copy, and writes nothing. A helper sets `resume`, and leaves out `memory`.
  explicit Copier(CopyJob job);

  static void copy(const CopyJob& job, const std::optional<Helpers>& helpers);

  // Runs, in a helper, some or all of the tasks that one call of `Helpers::run` handed out.
  void help(std::string_view run, std::int64_t begin, std::int64_t end) const;

 private:
  std::uint64_t choose_memory() const;
  std::optional<std::string> difference_from(const CopyRecord& found) const;
  void run(const std::optional<Helpers>& helpers);
  CopyRecord begin() const;
  std::int64_t tasks_to_trust(const CopyRecord& found) const;
  void sync_if_due(CopyRecord& record);
  void run_phase(const Phase& phase, const std::optional<Helpers>& helpers, CopyRecord& record);
  int tasks_at_once(const Phase& phase) const;
  void run_tasks(const Phase& phase, std::int64_t begin, std::int64_t end) const;
  void report(std::int64_t done) const;

  CopyJob job_;
  // The larger of the two stores' numbers of requests at once.
  int io_concurrency_;
  // Null if the copy is made at the target itself.
  std::unique_ptr<Replacement> replacement_;
  UnfinishedCopy destination_;
  // The record of the unfinished copy that is to be resumed, if any.
  std::optional<CopyRecord> stored_record_;
  CopyPlan plan_;
  std::chrono::steady_clock::time_point synced_at_ = std::chrono::steady_clock::now();
};

}  // namespace blazarr
