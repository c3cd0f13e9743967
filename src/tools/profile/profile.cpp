#include "blazarr/profile.h"

#include <fmt/format.h>

#include <ostream>

#include "base/arithmetic.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "blazarr/json.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/trace_recording.h"

namespace blazarr {
namespace {

constexpr auto kCounterNames = std::to_array<std::string_view>(
    {"reads",           "writes",         "requests",        "bytes_read",   "bytes_written",
     "bytes_rewritten", "bytes_returned", "bytes_decoded",   "bytes_copied", "chunks_decoded",
     "chunks_encoded",  "chunks_merged",  "chunks_missing",  "cache_hits",   "cache_misses",
     "cache_evictions", "cache_refusals", "conflicts",       "retries",      "fallbacks",
     "bytes_to_gpu",    "bytes_from_gpu", "bytes_by_cufile", "gpu_decoded",  "gpu_encoded",
     "gpu_refusals"});
static_assert(kCounterNames.size() == static_cast<std::size_t>(trace::Counter::kCount));

constexpr auto kStageNames =
    std::to_array<std::string_view>({"read", "write", "plan", "fetch", "decode", "copy",
                                     "interpolate", "encode", "commit", "wait"});
static_assert(kStageNames.size() == static_cast<std::size_t>(trace::Stage::kCount));

double seconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

// Chrome's trace event format, whose times are in microseconds.
void write_events(const trace::ThreadLog& log, bool first, std::ostream& out) {
  const std::string thread = fmt::format(R"("pid":{},"tid":{})", process_id(), log.thread_id);
  out << fmt::format(R"({}{{"name":"thread_name","ph":"M",{},"args":{{"name":{}}}}})",
                     first ? "" : ",\n", thread, Json(printable(log.thread_name)).dump());
  for (const trace::Event& event : log.events) {
    out << fmt::format(
        ",\n"
        R"({{"name":"{}","cat":"blazarr","ph":"X",{},"ts":{:.3f},"dur":{:.3f}}})",
        kStageNames.at(static_cast<std::size_t>(event.stage)), thread,
        1e6 * seconds(event.start_nanoseconds), 1e6 * seconds(event.nanoseconds));
  }
}

}  // namespace

struct Profile::State : trace::Recording {};

Profile::Profile() : state_(std::make_unique<State>()) {}
Profile::Profile(Profile&&) noexcept = default;
Profile& Profile::operator=(Profile&&) noexcept = default;
Profile::~Profile() = default;

void Profile::stop() { state_->stop(); }

std::map<std::string, std::uint64_t> Profile::stats() const {
  const trace::Totals totals = state_->totals();
  std::map<std::string, std::uint64_t> stats = {{"peak_bytes", state_->peak_bytes()}};
  for (std::size_t i = 0; i < kCounterNames.size(); ++i) {
    stats.emplace(kCounterNames.at(i), totals.counters.at(i));
  }
  return stats;
}

std::map<std::string, double> Profile::stage_seconds() const {
  const trace::Totals totals = state_->totals();
  std::map<std::string, double> stages;
  for (std::size_t i = 0; i < kStageNames.size(); ++i) {
    stages.emplace(kStageNames.at(i), seconds(totals.nanoseconds.at(i)));
  }
  return stages;
}

double Profile::wall_seconds() const { return seconds(state_->wall_nanoseconds()); }

// Each line is a finding, a colon, and the remedy.
std::vector<std::string> Profile::advice() const {
  using enum trace::Counter;
  // Waste below these thresholds is not reported.
  constexpr std::uint64_t kNotableRatio = 4;
  constexpr std::uint64_t kManyOperations = 1000;
  const trace::Totals totals = state_->totals();
  const std::uint64_t returned = totals[kBytesReturned];
  const std::uint64_t transferred = totals[kBytesRead] + totals[kBytesWritten];
  const std::uint64_t lookups = totals[kCacheHits] + totals[kCacheMisses];
  const std::uint64_t lost = totals[kCacheEvictions] + totals[kCacheRefusals];

  std::vector<std::string> lines;
  if (returned > 0 && totals[kChunksMerged] == 0 &&
      totals[kBytesDecoded] >= kNotableRatio * returned) {
    lines.push_back(fmt::format(
        "decoded {} times what was returned: {}", totals[kBytesDecoded] / returned,
        lookups > 0 ? "that pays off only if later reads find those chunks in the cache; if "
                      "not, store smaller chunks"
                    : "if these chunks are read again, open the array with a cache; if not, "
                      "store smaller chunks, shaped like the selections"));
  }
  if (lost > 0 && totals[kCacheMisses] > totals[kCacheHits]) {
    lines.push_back(fmt::format(
        "the cache missed {} of {} times, and had no room for {} chunks: if they are read again, "
        "give it more memory",
        totals[kCacheMisses], lookups, lost));
  }
  if (totals[kRequests] >= kManyOperations && transferred / totals[kRequests] < 4 * kKiB) {
    lines.push_back(
        fmt::format("made {} requests of {} on average: store larger chunks, or put them in shards",
                    totals[kRequests], format_size(transferred / totals[kRequests])));
  }
  if (totals[kReads] >= kManyOperations && returned / totals[kReads] < 256) {
    lines.push_back(
        fmt::format("made {} reads of {} on average: ask for them in one, with index arrays",
                    totals[kReads], format_size(returned / totals[kReads])));
  }
  if (2 * totals[kChunksMerged] > totals[kChunksEncoded]) {
    lines.push_back(fmt::format(
        "decoded {} chunks only to change part of each: write whole chunks, or stream rows through "
        "a StreamWriter",
        totals[kChunksMerged]));
  }
  if (kNotableRatio * totals[kBytesRewritten] > (kNotableRatio - 1) * totals[kBytesWritten]) {
    lines.push_back(
        fmt::format("{} of the {} written was copied from old shards: write whole shards at once",
                    format_size(totals[kBytesRewritten]), format_size(totals[kBytesWritten])));
  }
  if (10 * totals[kConflicts] > totals[kRequests]) {
    lines.push_back(fmt::format(
        "started again {} times because of other writers: give each its own chunks or shards",
        totals[kConflicts]));
  }
  return lines;
}

std::string Profile::report() const {
  std::string text = fmt::format("Profile of {:.3f} ms\n", 1e3 * wall_seconds());
  for (const auto& [name, value] : stats()) {
    if (value == 0) continue;
    const bool is_size = name.find("bytes") != std::string::npos;
    text +=
        fmt::format("  {:<16}{:>12}\n", name, is_size ? format_size(value) : std::to_string(value));
  }
  std::multimap<double, std::string, std::greater<>> longest_first;
  double total = 0;
  for (const auto& [name, time] : stage_seconds()) {
    if (time > 0) longest_first.emplace(time, name);
    total += time;
  }
  if (total > 0) text += "Time by stage, summed over threads\n";
  for (const auto& [time, name] : longest_first) {
    text += fmt::format("  {:<16}{:>9.3f} ms {:>4.0f}%\n", name, 1e3 * time, 100 * time / total);
  }
  const std::vector<std::string> findings = advice();
  if (!findings.empty()) text += "Advice\n";
  for (const std::string& finding : findings) text += fmt::format("  - {}\n", finding);
  return text;
}

void Profile::save(const std::filesystem::path& file) const {
  const int code = write_file(file, [&](std::ostream& out) {
    out << R"({"displayTimeUnit":"ms","traceEvents":[)" << '\n';
    bool first = true;
    for (const trace::ThreadLog& log : state_->logs())
      write_events(log, std::exchange(first, false), out);
    out << "\n]}\n";
  });
  if (code == 0) return;
  throw StoreError(code, "cannot write the trace: " + std::generic_category().message(code), "",
                   file.native());
}

}  // namespace blazarr
