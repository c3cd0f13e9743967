#include "tools/profile/advice.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/text.h"

namespace blazarr {
namespace {

using enum trace::Counter;
using trace::Totals;

// Waste below these thresholds is not reported.
constexpr std::uint64_t kNotableRatio = 4;
constexpr std::uint64_t kManyOperations = 1000;

std::string decoded_too_much(const Totals& totals) {
  const std::uint64_t returned = totals[kBytesReturned];
  if (returned == 0 || totals[kChunksMerged] > 0 ||
      totals[kBytesDecoded] < kNotableRatio * returned) {
    return "";
  }
  return fmt::format("decoded {} times what was returned: {}", totals[kBytesDecoded] / returned,
                     totals[kCacheHits] + totals[kCacheMisses] > 0
                         ? "that pays off only if later reads find those chunks in the cache; if "
                           "not, store smaller chunks"
                         : "if these chunks are read again, open the array with a cache; if not, "
                           "store smaller chunks, shaped like the selections");
}

std::string cache_too_small(const Totals& totals) {
  const std::uint64_t lost = totals[kCacheEvictions] + totals[kCacheRefusals];
  if (lost == 0 || totals[kCacheMisses] <= totals[kCacheHits]) return "";
  return fmt::format(
      "the cache missed {} of {} times, and had no room for {} chunks: if they are read again, "
      "give it more memory",
      totals[kCacheMisses], totals[kCacheMisses] + totals[kCacheHits], lost);
}

std::string tiny_requests(const Totals& totals) {
  if (totals[kRequests] < kManyOperations) return "";
  const std::uint64_t mean = (totals[kBytesRead] + totals[kBytesWritten]) / totals[kRequests];
  if (mean >= 4 * kKiB) return "";
  return fmt::format(
      "made {} requests of {} on average: store larger chunks, or put them in shards",
      totals[kRequests], format_size(mean));
}

std::string tiny_reads(const Totals& totals) {
  if (totals[kReads] < kManyOperations || totals[kBytesReturned] / totals[kReads] >= 256) return "";
  return fmt::format("made {} reads of {} on average: ask for them in one, with index arrays",
                     totals[kReads], format_size(totals[kBytesReturned] / totals[kReads]));
}

std::string partial_writes(const Totals& totals) {
  if (2 * totals[kChunksMerged] <= totals[kChunksEncoded]) return "";
  return fmt::format(
      "decoded {} chunks only to change part of each: write whole chunks, or stream rows through a "
      "StreamWriter",
      totals[kChunksMerged]);
}

std::string rewritten_shards(const Totals& totals) {
  if (kNotableRatio * totals[kBytesRewritten] <= (kNotableRatio - 1) * totals[kBytesWritten])
    return "";
  return fmt::format("{} of the {} written was copied from old shards: write whole shards at once",
                     format_size(totals[kBytesRewritten]), format_size(totals[kBytesWritten]));
}

std::string conflicts(const Totals& totals) {
  if (10 * totals[kConflicts] <= totals[kRequests]) return "";
  return fmt::format(
      "started again {} times because of other writers: give each its own chunks or shards",
      totals[kConflicts]);
}

}  // namespace

std::vector<std::string> advise(const Totals& totals) {
  std::vector<std::string> findings;
  for (const auto rule : {decoded_too_much, cache_too_small, tiny_requests, tiny_reads,
                          partial_writes, rewritten_shards, conflicts}) {
    if (std::string finding = rule(totals); !finding.empty())
      findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace blazarr
