#include "blazarr/batch.h"

#include <deque>

#include "node/prepared_read.h"
#include "runtime/parallel.h"

namespace blazarr {

void read_batch(std::span<const BatchRead> reads) {
  const trace::Span span(trace::Stage::kRead);
  std::deque<PreparedRead> prepared;
  std::vector<BatchMember> members;
  members.reserve(reads.size());
  for (const BatchRead& read : reads) {
    checkpoint();
    const Region::State region(read.array, read.selection);
    const ReadOptions options = {.missing = read.missing, .strings = read.strings};
    at_array(*region.array,
             [&] { prepared.emplace_back(region, read.out, options, true).add_to(members); });
  }
  read_members(members);
  for (const PreparedRead& read : prepared) read.finish();
}

}  // namespace blazarr
