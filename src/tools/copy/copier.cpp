#include "tools/copy/copier.h"

#include <algorithm>
#include <cerrno>

#include "base/arithmetic.h"
#include "base/text.h"
#include "os/process.h"
#include "runtime/settings.h"
#include "store/io_scheduler.h"
#include "store/local/local_store.h"
#include "store/local/sync.h"

namespace blazarr {
namespace {

// Handing tasks to other processes is slow, so their waves are long.
constexpr std::chrono::seconds kHelperWaveLength{10};

// The most work that a power cut costs. Syncing makes the copy wait for the disk.
constexpr std::chrono::seconds kSyncInterval{30};

std::string this_boot() { return std::to_string(FileSystem::native().machine_id()); }

std::unique_ptr<Replacement> choose_replacement(const CopyJob& job) {
  const Location& target = job.target;
  if (npy_path(target)) return nullptr;
  if (target.store->holds() != Store::Holds::kAnything) return Replacement::create(target);
  if (UnfinishedCopy(target).read_record()) return nullptr;
  if (job.resume) {
    std::unique_ptr<Replacement> begun = Replacement::resume(target);
    if (begun && UnfinishedCopy(begun->staging()).read_record()) return begun;
  }
  return job.overwrite ? Replacement::if_needed(target) : nullptr;
}

}  // namespace

Copier::Copier(CopyJob job)
    : job_(std::move(job)),
      io_concurrency_(std::max(IoScheduler(*job_.source.store).requests_at_once(),
                               IoScheduler(*job_.target.store).requests_at_once())),
      replacement_(choose_replacement(job_)),
      destination_(replacement_ ? replacement_->staging() : job_.target),
      stored_record_(job_.resume ? destination_.read_record() : std::nullopt),
      plan_(job_.source, choose_memory(),
            [&](CopyPlan& plan) { job_.fill_plan(plan, destination_); }) {}

// The tasks depend on the memory limit, so a resumed copy keeps it unless a lower one is given.
std::uint64_t Copier::choose_memory() const {
  if (job_.memory == 0U) throw ArgumentError("memory must be more than 0");
  if (stored_record_ && stored_record_->memory <= job_.memory.value_or(UINT64_MAX))
    return stored_record_->memory;
  return std::min<std::uint64_t>(job_.memory.value_or(setting::memory()), INT64_MAX);
}

std::optional<std::string> Copier::difference_from(const CopyRecord& found) const {
  const CopyRecord& planned = plan_.record();
  if (found.source != printable(planned.source)) return "it is of '" + found.source + "'";
  if (found.contents != planned.contents) return "the source has changed since it began";
  if (found.plan == planned.plan) return {};
  if (found.memory == planned.memory) return "it began with other options";
  return "it began with more memory, " + format_size(found.memory);
}

CopyRecord Copier::begin() const {
  const std::optional<std::string> difference =
      stored_record_ ? difference_from(*stored_record_) : std::nullopt;
  if (difference && !job_.overwrite) {
    throw ArgumentError("the unfinished copy cannot be resumed, only overwritten: " + *difference,
                        job_.target.store->name(), job_.target.path);
  }
  CopyRecord record = plan_.record();
  record.run = random_token();
  record.boot = this_boot();
  if (stored_record_ && !difference) {
    if (!job_.overwrite) destination_.check_no_file();
    record.done = tasks_to_trust(*stored_record_);
    record.synced = std::min(stored_record_->synced, record.done);
    record.prepared = record.done > 0;
    destination_.edit_record(stored_record_->run, [&](CopyRecord& stored) { stored = record; });
  } else {
    if (replacement_ && !stored_record_) {
      if (!job_.overwrite) refuse_existing_node(*job_.target.store, job_.target.path);
      replacement_->begin(plan_.nodes().front().documents.kind);
    }
    destination_.start(plan_.nodes(), record, job_.overwrite);
  }
  if (record.prepared) {
    destination_.check_prepared(plan_.nodes());
  } else {
    destination_.prepare(plan_.nodes());
    destination_.edit_record(record.run, [](CopyRecord& stored) { stored.prepared = true; });
  }
  return record;
}

std::int64_t Copier::tasks_to_trust(const CopyRecord& found) const {
  if (found.boot == this_boot() || found.synced == found.done) return found.done;
  std::int64_t first_pass = 0;
  for (const Phase& phase : plan_.phases()) {
    if (!phase.writes.empty() && phase.reads.empty()) first_pass = phase.first;
    if (!phase.reads.empty() && found.synced < phase.end() && phase.end() <= found.done) {
      // The scratch array that this phase read may have been erased since.
      return std::min(first_pass, found.synced);
    }
  }
  return found.synced;
}

void Copier::sync_if_due(CopyRecord& record) {
  const Location& home = destination_.home();
  if (local_context(*home.store) && (!setting::durable() || destination_.is_npy())) {
    if (std::chrono::steady_clock::now() < synced_at_ + kSyncInterval) return;
    sync_file_system(*home.store, home.path);
    synced_at_ = std::chrono::steady_clock::now();
  }
  record.synced = record.done;
}

void Copier::copy(const CopyJob& job, const std::optional<Helpers>& helpers) {
  const Location& target = job.target;
  if (job.resume && !npy_path(target)) {
    const std::unique_ptr<Replacement> begun = Replacement::resume(target);
    if (begun && begun->is_moving()) begun->commit();
  }
  // A copy into a store that holds only whole nodes is made in a temporary folder, which helpers
  // would not see.
  const bool is_shared = target.store->holds() == Store::Holds::kAnything;
  Copier(job).run(is_shared ? helpers : std::nullopt);
}

void Copier::run(const std::optional<Helpers>& helpers) {
  plan_.check_no_overlap(job_.target);
  if (destination_.is_npy()) {
    plan_.check_no_overlap(destination_.home());
  } else {
    refuse_root_in_array(*job_.target.store);
  }
  CopyRecord record = begin();
  report(record.done);
  for (const Phase& phase : plan_.phases()) {
    for (const std::string& path : phase.writes) {
      if (record.done <= phase.first) destination_.create_scratch(path);
    }
    if (record.done < phase.end()) run_phase(phase, helpers, record);
    for (const std::string& path : phase.reads) destination_.erase_scratch(path);
  }
  destination_.publish(plan_.nodes(), record.run, plan_.is_consolidated());
  if (replacement_) replacement_->commit();
}

void Copier::run_phase(const Phase& phase, const std::optional<Helpers>& helpers,
                       CopyRecord& record) {
  for (const std::string& path : phase.reads) destination_.check_exists(path);
  for (const std::string& path : phase.writes) destination_.check_exists(path);
  const auto run_wave = [&](std::int64_t from, std::int64_t to) {
    const std::int64_t begin = phase.first + from;
    const std::int64_t end = phase.first + to;
    if (helpers) {
      helpers->run(record.run, begin, end);
    } else {
      run_tasks(phase, begin, end);
    }
    record.done = end;
    sync_if_due(record);
    destination_.edit_record(record.run, [&](CopyRecord& stored) {
      // A store in memory reaches another process as a copy of itself, and the writes stay there.
      if (helpers && !stored.joined) throw ArgumentError("the workers do not share this store");
      stored.done = end;
      stored.synced = record.synced;
    });
    report(end);
  };
  phase.tasks.in_waves(record.done - phase.first,
                       helpers ? std::max(helpers->count, 1) : tasks_at_once(phase),
                       helpers ? kHelperWaveLength : wave_length(io_concurrency_), run_wave);
}

void Copier::help(std::string_view run, std::int64_t begin, std::int64_t end) const {
  if (!stored_record_ || difference_from(*stored_record_)) {
    throw StoreError(ESTALE, "this worker does not see the source and target that the copy has",
                     job_.target.store->name(), job_.target.path);
  }
  destination_.edit_record(run, [](CopyRecord& stored) { stored.joined = true; });
  for (const Phase& phase : plan_.phases()) {
    if (phase.first <= begin && end <= phase.end()) return run_tasks(phase, begin, end);
  }
  throw ArgumentError("the copy has no such tasks");
}

int Copier::tasks_at_once(const Phase& phase) const {
  const std::uint64_t each = saturating_add(phase.task_bytes, phase.thread_bytes);
  // Half of the memory is left for requests that are under way.
  const std::uint64_t memory = plan_.memory() / (io_concurrency_ > 0 ? 2 : 1);
  const std::uint64_t fitting = memory / std::max<std::uint64_t>(each, 1);
  return static_cast<int>(
      std::clamp<std::uint64_t>(fitting, 1, std::max(setting::threads(), io_concurrency_)));
}

// Loops inside the tasks take threads as far as the process's memory budget goes. If they could
// take more memory than the copy has left, the running tasks reserve the difference.
void Copier::run_tasks(const Phase& phase, std::int64_t begin, std::int64_t end) const {
  const int at_once = tasks_at_once(phase);
  const std::uint64_t memory = plan_.memory();
  const std::uint64_t left =
      memory - std::min(memory, saturating_multiply(at_once, phase.task_bytes));
  const bool is_tight =
      io_concurrency_ > 0 || saturating_multiply(setting::threads(), phase.thread_bytes) > left;
  const std::uint64_t withheld =
      is_tight ? setting::memory() - std::min(setting::memory(), left) : 0;
  phase.tasks.run(begin - phase.first, end - phase.first, at_once,
                  {.bytes_per_thread = saturating_add(phase.thread_bytes, withheld / at_once),
                   .calling_thread_only = phase.needs_calling_thread,
                   .io_concurrency = at_once > 1 ? io_concurrency_ : 0});
}

void Copier::report(std::int64_t done) const {
  if (job_.progress) job_.progress(plan_.bytes_before(done), plan_.bytes_before(INT64_MAX));
}

void copy(const Location& source, const Location& target, const CopyOptions& options) {
  Copier::copy(make_job({source}, target, options), {});
}

void copy(const Array& source, const Location& target, const CopyOptions& options) {
  Copier::copy(make_job(CopySource::of(source), target, options), {});
}

}  // namespace blazarr
