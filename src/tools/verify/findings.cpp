#include "tools/verify/findings.h"

#include <algorithm>

namespace blazarr {

void Findings::edit(FunctionRef<void(VerifyReport&)> change) {
  const MutexLock lock(mutex_);
  change(report_);
}

bool Findings::attempt(std::string_view key, FunctionRef<void()> check) {
  const auto add = [&](bool is_corrupt, const Error& error) {
    const MutexLock lock(mutex_);
    (is_corrupt ? report_.corrupt : report_.unreadable)
        .push_back({error.key().empty() ? std::string(key) : error.key(), error.cause()});
  };
  try {
    check();
    return true;
  } catch (const CancelledError&) {
    throw;
  } catch (const CorruptChunkError& error) {
    add(/*is_corrupt=*/true, error);
  } catch (const MetadataError& error) {
    add(/*is_corrupt=*/true, error);
  } catch (const Error& error) {
    add(/*is_corrupt=*/false, error);
  }
  return false;
}

void Findings::add_stray(std::string key, std::string reason, bool is_fault) {
  const MutexLock lock(mutex_);
  report_.stray.push_back({std::move(key), std::move(reason)});
  report_.ok &= !is_fault;
}

bool Findings::add_missing(std::string key) {
  const MutexLock lock(mutex_);
  if (report_.missing.size() == VerifyReport::kMaxMissing) return false;
  report_.missing.push_back(std::move(key));
  return true;
}

VerifyReport Findings::finish(const VerifyOptions& options) {
  const MutexLock lock(mutex_);
  for (auto* list : {&report_.corrupt, &report_.unreadable, &report_.stale, &report_.stray}) {
    std::ranges::sort(*list, {}, &Finding::key);
  }
  // The consolidated metadata of several groups may describe one node.
  const auto repeated = std::ranges::unique(report_.stale, {}, &Finding::key);
  report_.stale.erase(repeated.begin(), repeated.end());
  std::ranges::sort(report_.missing);
  std::ranges::sort(report_.without_checksums);
  report_.ok &= report_.corrupt.empty() && report_.unreadable.empty() && report_.stale.empty() &&
                (report_.chunks_missing == 0 || !options.require_all);
  return std::move(report_);
}

}  // namespace blazarr
