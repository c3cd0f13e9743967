#include "engine/read/batch.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/arithmetic.h"
#include "engine/device.h"
#include "engine/read/batch_sink.h"
#include "engine/read/read.h"
#include "format/same_layout.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// Two handles to one folder may have seen different arrays there.
bool is_same_array(const ArrayMetadata& a, const ArrayMetadata& b) {
  return a.shape == b.shape && same_layout(a, b);
}

std::vector<Members> group_by_handle(std::span<const BatchMember> members, int device) {
  std::vector<Members> groups;
  std::unordered_map<const StoredArray*, std::size_t> places;
  for (const BatchMember& member : members) {
    if (member.plan.object_count() == 0 || member.device != device) continue;
    const auto [place, is_new] = places.try_emplace(&member.array, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&member);
  }
  return groups;
}

std::vector<Members> group_by_array(std::vector<Members> handles) {
  if (handles.size() < 2) return handles;
  std::vector<Members> groups;
  std::unordered_multimap<std::string_view, std::size_t> places;
  for (Members& members : handles) {
    checkpoint();
    const StoredArray& array = members[0]->array;
    const auto [begin, end] = places.equal_range(array.identity());
    const auto same = std::find_if(begin, end, [&](const auto& place) {
      return is_same_array(groups[place.second][0]->array.metadata(), array.metadata());
    });
    if (same == end) {
      places.emplace(array.identity(), groups.size());
      groups.push_back(std::move(members));
    } else {
      std::ranges::copy(members, std::back_inserter(groups[same->second]));
    }
  }
  return groups;
}

void read_array(const Members& members, const WithSink* with_sink) {
  const BatchMember& first = *members[0];
  const CacheUse use = have_one_cache(members) ? CacheUse::kRead : CacheUse::kNone;
  std::optional<BatchSink> joined;
  if (members.size() > 1) joined.emplace(members);
  const Plan& plan = joined ? joined->plan() : first.plan;
  if (with_sink != nullptr) {
    return (*with_sink)(first, joined ? &*joined : nullptr,
                        [&](const ChunkSink& sink) { read(first.array, plan, sink, use); });
  }
  read(first.array, plan, joined ? static_cast<const ChunkSink&>(*joined) : first.scatter, use);
}

// Either all of the arrays' stores fetch ahead, or none does.
void read_arrays(std::span<const Members> arrays, const WithSink* with_sink) {
  if (arrays.size() == 1) return read_array(arrays[0], with_sink);
  ParallelOptions options;
  for (const Members& members : arrays) {
    const StoredArray& array = members[0]->array;
    // An inner loop reserves nothing from the budget for its calling thread, so this loop must. A
    // read that fetches ahead reserves its scratch memory with each request instead.
    const std::uint64_t scratch = array.io().fetches_ahead() ? 0 : most_scratch_bytes(members);
    options.bytes_per_thread =
        std::max(options.bytes_per_thread, saturating_add(scratch, 2 * array.index_bytes()));
    options.io_concurrency = std::max(options.io_concurrency, array.io().requests_at_once());
  }
  parallel_for(std::ssize(arrays), options,
               [&](std::int64_t i, std::int64_t) { read_array(arrays[i], with_sink); });
}

}  // namespace

bool have_one_cache(const Members& members) {
  return std::ranges::all_of(
      members, [&](const BatchMember* m) { return m->array.cache() == members[0]->array.cache(); });
}

void read_all(std::span<Members> arrays, const WithSink* with_sink) {
  const std::span fetched_ahead = std::ranges::partition(
      arrays, [](const Members& m) { return !m[0]->array.io().fetches_ahead(); });
  const std::span on_demand = std::span(arrays).first(arrays.size() - fetched_ahead.size());
  const std::span on_this_thread = std::ranges::partition(
      on_demand, [](const Members& m) { return !m[0]->array.chain().needs_calling_thread(); });
  read_arrays(on_demand.first(on_demand.size() - on_this_thread.size()), with_sink);
  read_arrays(fetched_ahead, with_sink);
  for (const Members& array : on_this_thread) read_array(array, with_sink);
}

void read_members(std::span<const BatchMember> members) {
  std::set<int> devices;
  for (const BatchMember& member : members) devices.insert(member.device);
  for (const int place : devices) {
    std::vector<Members> arrays = group_by_array(group_by_handle(members, place));
    if (place == kHost) {
      read_all(arrays, nullptr);
    } else {
      device::read_arrays(place, arrays);
    }
  }
}

}  // namespace blazarr
