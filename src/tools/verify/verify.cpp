#include "blazarr/verify.h"

#include <deque>

#include "node/array_state.h"
#include "node/metadata_io.h"
#include "runtime/settings.h"
#include "store/io_scheduler.h"
#include "tools/verify/array_check.h"
#include "tools/verify/checks.h"

namespace blazarr {
namespace {

void decode_all(std::deque<ArrayCheck>& arrays, const IoScheduler& io,
                const ProgressCallback& progress) {
  TaskList tasks;
  ParallelOptions loop = io.loop();
  for (ArrayCheck& check : arrays) {
    tasks.add(check.decoding());
    const CodecChain& chain = check.array().chain();
    loop.bytes_per_thread = std::max(loop.bytes_per_thread, chain.scratch_bytes());
    loop.calling_thread_only |= chain.needs_calling_thread();
  }
  const auto report = [&](std::int64_t done) {
    if (progress) progress(tasks.bytes_before(done), tasks.bytes_before(tasks.count()));
  };
  report(0);
  const int at_once = std::max(setting::threads(), io.requests_at_once());
  tasks.in_waves(0, at_once, wave_length(io.requests_at_once()),
                 [&](std::int64_t begin, std::int64_t end) {
                   tasks.run(begin, end, at_once, loop);
                   report(end);
                 });
}

}  // namespace

VerifyReport verify(const Location& location, const VerifyOptions& options) {
  Store& store = *location.store;
  const Hierarchy hierarchy = scan_hierarchy(location);
  const ScannedNode& root = hierarchy.nodes.front();
  Findings findings;
  findings.edit([&](VerifyReport& report) { report.listed = hierarchy.listed; });
  std::deque<ArrayCheck> arrays;
  std::vector<const ScannedNode*> groups;
  for (const ScannedNode& node : hierarchy.nodes) {
    const NodeKind kind = node.documents->kind;
    if (kind == NodeKind::kArray) findings.edit([](VerifyReport& report) { ++report.arrays; });
    findings.attempt(join_path(node.path, document_key(node.documents->zarr_format, kind)), [&] {
      if (auto array = open_scanned(location, node)) {
        arrays.emplace_back(std::move(array), options, findings);
      } else if (hierarchy.listed) {
        groups.push_back(&node);
      }
    });
  }

  if (hierarchy.is_consolidated) check_consolidated(store, hierarchy, root, findings);
  const IoScheduler io(store);
  io.for_each(std::ssize(arrays), [&](std::int64_t i) { arrays[i].list(); });
  io.for_each(std::ssize(groups), [&](std::int64_t i) {
    const ScannedNode& group = *groups[i];
    findings.attempt(group.path, [&] {
      // A link to a group above is not entered, so the hierarchy has nothing below it.
      if (StoreCatalog(store, group.documents->zarr_format).leads_back(group.path)) return;
      // Readers that open a subgroup directly use its own consolidated metadata.
      if (&group != &root) check_consolidated(store, hierarchy, group, findings);
      find_strays(store, hierarchy, group, findings);
    });
  });
  decode_all(arrays, io, options.progress);
  for (ArrayCheck& array : arrays) array.finish();
  return findings.finish(options);
}

bool list_stored(const Array& array,
                 const std::function<void(std::span<const std::int64_t>)>& visit) {
  const StoredChunks stored_chunks(*state_of(array).stored());
  for (std::int64_t i = 0; stored_chunks.listed() && i < stored_chunks.stored_count(); ++i) {
    visit(stored_chunks.position(i));
  }
  return stored_chunks.listed();
}

}  // namespace blazarr
