// Carries out a copy, in this process or with the help of others.
#pragma once

#include "node/overwrite/replacement.h"
#include "tools/copy/copy_plan.h"

namespace blazarr {

// Other processes, each with a `Copier` of the same source, target and options.
struct Helpers {
  int count = 1;
  // Has them `help` with these tasks, and returns once all are done.
  std::function<void(const std::string& run, std::int64_t begin, std::int64_t end)> run;
};

class Copier {
 public:
  // Plans, and writes nothing. A helper sets `resume`, and leaves out `memory`.
  Copier(const Location& source, const Location& target, CopyOptions options);

  static void copy(const Location& source, const Location& target, const CopyOptions& options,
                   const std::optional<Helpers>& helpers);

  // The tasks are those of one call of `Helpers::run`, or some of them.
  void help(std::string_view run, std::int64_t begin, std::int64_t end) const;

 private:
  std::uint64_t choose_memory() const;
  std::optional<std::string> difference_from(const CopyRecord& found) const;
  void run(const std::optional<Helpers>& helpers);
  CopyRecord begin() const;
  std::int64_t tasks_to_trust(const CopyRecord& found) const;
  void sync_if_due(CopyRecord& record);
  void run_phase(const Phase& phase, const std::optional<Helpers>& helpers, CopyRecord& record);
  int lanes_of(const Phase& phase) const;
  void run_tasks(const Phase& phase, std::int64_t begin, std::int64_t end) const;
  void report(std::int64_t done) const;

  Location target_;
  CopyOptions options_;
  int io_concurrency_;
  // Null if the copy is made at the target itself.
  std::unique_ptr<Replacement> replacement_;
  CopyTarget destination_;
  // That of the unfinished copy, if one is to be resumed.
  std::optional<CopyRecord> found_;
  CopyPlan plan_;
  std::chrono::steady_clock::time_point synced_at_ = std::chrono::steady_clock::now();
};

}  // namespace blazarr
