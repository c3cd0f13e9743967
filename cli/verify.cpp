#include "blazarr/verify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "location.h"
#include "output.h"

namespace blazarr::cli {
namespace {

// A terminal gets this many findings of each kind, and a pipe gets them all.
constexpr std::size_t kMaxShown = 10;

Json findings_json(const std::vector<Finding>& findings) {
  Json::Array list;
  for (const auto& [key, reason] : findings) {
    list.push_back(Json::object({{"key", key}, {"reason", reason}}));
  }
  return Json::array(std::move(list));
}

void print_report_json(const VerifyReport& report) {
  const auto list = [](const std::vector<std::string>& keys) {
    return Json::array({keys.begin(), keys.end()});
  };
  print_json(Json::object({{"ok", report.ok},
                           {"arrays", report.arrays},
                           {"chunks_decoded", report.chunks_decoded},
                           {"chunks_missing", report.chunks_missing},
                           {"listed", report.listed},
                           {"corrupt", findings_json(report.corrupt)},
                           {"unreadable", findings_json(report.unreadable)},
                           {"stale", findings_json(report.stale)},
                           {"stray", findings_json(report.stray)},
                           {"missing", list(report.missing)},
                           {"without_checksums", list(report.without_checksums)}}));
}

void print_row(std::string_view kind, std::string_view text) {
  print_wrapped(fmt::format("{:<12}", kind), std::string(14, ' '), text);
}

void print_findings(std::string_view kind, const std::vector<Finding>& findings) {
  const std::size_t shown =
      std::min(findings.size(), terminal_width(STDOUT_FILENO) ? kMaxShown : SIZE_MAX);
  for (const auto& [key, reason] : std::span(findings).first(shown)) {
    print_row(kind, reason.empty() ? key : fmt::format("{}: {}", key.empty() ? "/" : key, reason));
  }
  if (shown == findings.size()) return;
  const auto more = static_cast<std::int64_t>(findings.size() - shown);
  print_row(kind, fmt::format("and {} more, which --json lists", format_count(more)));
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr std::size_t kFew = 4;
  const std::span few = std::span(names).first(std::min(names.size(), kFew));
  return fmt::format("{}{}", fmt::join(few, ", "), few.size() < names.size() ? ", ..." : "");
}

void print_missing(const VerifyReport& report, bool require_all) {
  if (require_all) {
    std::vector<Finding> missing;
    missing.reserve(report.missing.size());
    for (const std::string& key : report.missing) missing.push_back({key, ""});
    print_findings("missing", missing);
  } else if (report.chunks_missing > 0) {
    print_row("missing",
              fmt::format("{}, read as the fill value{}{}", counted(report.chunks_missing, "chunk"),
                          report.missing.empty() ? "" : ": ", first_few(report.missing)));
  }
}

void print_report(const VerifyReport& report, bool require_all, double seconds) {
  print_findings("corrupt", report.corrupt);
  print_findings("unreadable", report.unreadable);
  print_findings("stale", report.stale);
  print_findings("stray", report.stray);
  print_missing(report, require_all);
  if (const std::vector<std::string>& paths = report.without_checksums; !paths.empty()) {
    print_row("note", fmt::format("no checksums in {}, so damage could pass unseen",
                                  paths[0].empty() ? "this array" : first_few(paths)));
  }
  if (!report.listed)
    print_row("note", "this store cannot list its keys, so strays were not sought");
  print_row(report.ok ? "OK" : "FAILED",
            fmt::format("decoded {} of {} in {}", counted(report.chunks_decoded, "chunk"),
                        counted(report.arrays, "array"), format_seconds(seconds)));
}

}  // namespace

int run(const CommonArguments& common, const VerifyArguments& arguments) {
  const Clock::time_point start = Clock::now();
  const VerifyReport report = verify(
      open_source(common), {.require_all = arguments.require_all, .progress = progress_bar()});
  if (common.json) {
    print_report_json(report);
  } else {
    print_report(report, arguments.require_all, seconds_since(start));
  }
  return report.ok ? kSuccess : kFailure;
}

}  // namespace blazarr::cli
