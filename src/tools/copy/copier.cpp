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

// Handing tasks to another process takes longer than a loop's end does.
constexpr std::chrono::seconds kWaveOfHelpers{10};

// The most work that a power cut costs. Syncing makes the copy wait for the disk.
constexpr std::chrono::seconds kBetweenSyncs{30};

std::string this_boot() { return std::to_string(FileSystem::native().machine_id()); }

std::unique_ptr<Replacement> choose_replacement(const Location& target,
                                                const CopyOptions& options) {
  if (npy_path(target)) return nullptr;
  if (target.store->holds() != Store::Holds::kAnything) return Replacement::of(target);
  if (CopyTarget(target).read_record()) return nullptr;
  if (options.resume) {
    std::unique_ptr<Replacement> begun = Replacement::resume(target);
    if (begun && CopyTarget(begun->staging()).read_record()) return begun;
  }
  return options.overwrite ? Replacement::if_needed(target) : nullptr;
}

}  // namespace

Copier::Copier(const Location& source, const Location& target, CopyOptions options)
    : target_(target),
      options_(std::move(options)),
      io_concurrency_(std::max(IoScheduler(*source.store).requests_at_once(),
                               IoScheduler(*target.store).requests_at_once())),
      replacement_(choose_replacement(target, options_)),
      destination_(replacement_ ? replacement_->staging() : target),
      found_(options_.resume ? destination_.read_record() : std::nullopt),
      plan_(source, target, destination_, options_, choose_memory()) {}

// The tasks depend on it, so a copy that is resumed keeps what it had, unless that is now too much.
std::uint64_t Copier::choose_memory() const {
  if (options_.memory == 0U) throw ArgumentError("memory must be more than 0");
  if (found_ && found_->memory <= options_.memory.value_or(UINT64_MAX)) return found_->memory;
  return std::min<std::uint64_t>(options_.memory.value_or(setting::memory()), INT64_MAX);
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
  const std::optional<std::string> difference = found_ ? difference_from(*found_) : std::nullopt;
  if (difference && !options_.overwrite) {
    throw ArgumentError("the unfinished copy cannot be resumed, only overwritten: " + *difference,
                        target_.store->name(), target_.path);
  }
  CopyRecord record = plan_.record();
  record.run = random_token();
  record.boot = this_boot();
  if (found_ && !difference) {
    if (!options_.overwrite) destination_.check_no_file();
    record.done = tasks_to_trust(*found_);
    record.synced = std::min(found_->synced, record.done);
    record.prepared = record.done > 0;
    destination_.edit_record(found_->run, [&](CopyRecord& stored) { stored = record; });
  } else {
    if (replacement_ && !found_) {
      if (!options_.overwrite) refuse_existing_node(*target_.store, target_.path);
      replacement_->begin(plan_.nodes().front().documents.kind);
    }
    destination_.start(plan_.nodes(), record, options_.overwrite);
  }
  if (record.prepared) {
    destination_.check_prepared(plan_.nodes());
  } else {
    destination_.prepare(plan_.nodes());
    destination_.edit_record(record.run, [](CopyRecord& stored) { stored.prepared = true; });
  }
  return record;
}

// After a restart, only what was synced is surely there.
std::int64_t Copier::tasks_to_trust(const CopyRecord& found) const {
  if (found.boot == this_boot() || found.synced == found.done) {
    return found.done;
  }
  std::int64_t first_pass = 0;
  for (const Phase& phase : plan_.phases()) {
    if (!phase.reads) first_pass = phase.first;
    if (phase.reads && found.synced < phase.end() && phase.end() <= found.done) {
      // Its scratch array may have been erased since.
      return std::min(first_pass, found.synced);
    }
  }
  return found.synced;
}

void Copier::sync_if_due(CopyRecord& record) {
  const Location& home = destination_.home();
  if (local_context(*home.store) && (!setting::durable() || destination_.is_npy())) {
    if (std::chrono::steady_clock::now() < synced_at_ + kBetweenSyncs) return;
    sync_everything(*home.store, home.path);
    synced_at_ = std::chrono::steady_clock::now();
  }
  record.synced = record.done;
}

void Copier::copy(const Location& source, const Location& target, const CopyOptions& options,
                  const std::optional<Helpers>& helpers) {
  if (options.resume && !npy_path(target)) {
    const std::unique_ptr<Replacement> begun = Replacement::resume(target);
    if (begun && begun->is_moving()) begun->commit();
  }
  // Helpers would not see the temporary folder in which such a store's copy is made.
  const bool is_shared = target.store->holds() == Store::Holds::kAnything;
  Copier(source, target, options).run(is_shared ? helpers : std::nullopt);
}

void Copier::run(const std::optional<Helpers>& helpers) {
  plan_.check_apart_from(target_);
  if (!destination_.is_npy()) refuse_root_in_array(*target_.store);
  if (destination_.is_npy()) plan_.check_apart_from(destination_.home());
  CopyRecord record = begin();
  report(record.done);
  for (const Phase& phase : plan_.phases()) {
    if (phase.writes && record.done <= phase.first) destination_.create_scratch(*phase.writes);
    if (record.done < phase.end()) run_phase(phase, helpers, record);
    if (phase.reads) destination_.erase_scratch(*phase.reads);
  }
  destination_.publish(plan_.nodes(), record.run, plan_.has_summary());
  if (replacement_) replacement_->commit();
}

void Copier::run_phase(const Phase& phase, const std::optional<Helpers>& helpers,
                       CopyRecord& record) {
  if (phase.reads) destination_.check_exists(*phase.reads);
  if (phase.writes) destination_.check_exists(*phase.writes);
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
                       helpers ? std::max(helpers->count, 1) : lanes_of(phase),
                       helpers ? kWaveOfHelpers : wave_length(io_concurrency_), run_wave);
}

void Copier::help(std::string_view run, std::int64_t begin, std::int64_t end) const {
  if (!found_ || difference_from(*found_)) {
    throw StoreError(ESTALE, "this worker does not see the source and target that the copy has",
                     target_.store->name(), target_.path);
  }
  destination_.edit_record(run, [](CopyRecord& stored) { stored.joined = true; });
  for (const Phase& phase : plan_.phases()) {
    if (phase.first <= begin && end <= phase.end()) return run_tasks(phase, begin, end);
  }
  throw ArgumentError("the copy has no such tasks");
}

int Copier::lanes_of(const Phase& phase) const {
  const std::uint64_t each = saturating_add(phase.task_bytes, phase.thread_bytes);
  // Requests under way need their share.
  const std::uint64_t memory = plan_.record().memory / (io_concurrency_ > 0 ? 2 : 1);
  const std::uint64_t fitting = memory / std::max<std::uint64_t>(each, 1);
  return static_cast<int>(
      std::clamp<std::uint64_t>(fitting, 1, std::max(setting::threads(), io_concurrency_)));
}

// Loops inside the tasks take threads as far as the process's budget goes. If that could be more
// than the copy has left, the lanes reserve the difference.
void Copier::run_tasks(const Phase& phase, std::int64_t begin, std::int64_t end) const {
  const int lanes = lanes_of(phase);
  const std::uint64_t memory = plan_.record().memory;
  const std::uint64_t left =
      memory - std::min(memory, saturating_multiply(lanes, phase.task_bytes));
  const bool is_tight =
      io_concurrency_ > 0 || saturating_multiply(setting::threads(), phase.thread_bytes) > left;
  const std::uint64_t withheld =
      is_tight ? setting::memory() - std::min(setting::memory(), left) : 0;
  phase.tasks.run(begin - phase.first, end - phase.first, lanes,
                  {.bytes_per_thread = saturating_add(phase.thread_bytes, withheld / lanes),
                   .calling_thread_only = phase.needs_calling_thread,
                   .io_concurrency = lanes > 1 ? io_concurrency_ : 0});
}

void Copier::report(std::int64_t done) const {
  if (options_.progress) options_.progress(plan_.bytes_before(done), plan_.bytes_before(INT64_MAX));
}

void copy(const Location& source, const Location& target, const CopyOptions& options) {
  Copier::copy(source, target, options, {});
}

}  // namespace blazarr
