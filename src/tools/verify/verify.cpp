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

class Verifier {
 public:
  Verifier(const Location& root, const VerifyOptions& options)
      : root_(root), options_(options), hierarchy_(scan_hierarchy(root)), io_(*root.store) {}

  VerifyReport run() {
    for (const ScannedNode& node : hierarchy_.nodes) add(node);
    check_consolidated(*root_.store, hierarchy_, hierarchy_.nodes.front(), findings_);
    findings_.edit([&](VerifyReport& report) { report.listed = hierarchy_.listed; });
    list_folders();
    decode();
    for (ArrayCheck& array : arrays_) array.finish();
    return findings_.finish(options_);
  }

 private:
  void add(const ScannedNode& node) {
    checkpoint();
    const NodeDocuments& documents = *node.documents;
    const bool is_array = documents.kind == NodeKind::kArray;
    findings_.edit([&](VerifyReport& report) { report.arrays += is_array ? 1 : 0; });
    const std::string_view key = document_key(documents.zarr_format, documents.kind);
    findings_.attempt(join_path(node.path, key), [&] {
      if (documents.error) std::rethrow_exception(documents.error);
      documents.attributes();
      if (is_array) {
        arrays_.emplace_back(bind_array(root_, node), options_, findings_);
      } else {
        check_group_document(documents.document, documents.zarr_format);
        if (hierarchy_.listed) groups_.push_back(&node);
      }
    });
  }

  void list_folders() {
    io_.for_each(std::ssize(arrays_), [&](std::int64_t i) { arrays_[i].list(); });
    io_.for_each(std::ssize(groups_), [&](std::int64_t i) {
      findings_.attempt(groups_[i]->path,
                        [&] { find_strays(*root_.store, hierarchy_, *groups_[i], findings_); });
      if (groups_[i] == &hierarchy_.nodes.front()) return;
      check_consolidated(*root_.store, hierarchy_, *groups_[i], findings_);
    });
  }

  void decode() {
    TaskList tasks;
    ParallelOptions loop = io_.loop();
    for (ArrayCheck& check : arrays_) {
      tasks.add(check.decoding());
      const CodecChain& chain = check.array().chain();
      loop.bytes_per_thread = std::max(loop.bytes_per_thread, chain.scratch_bytes());
      loop.calling_thread_only |= chain.needs_calling_thread();
    }
    const auto report = [&](std::int64_t done) {
      if (!options_.progress) return;
      options_.progress(tasks.bytes_before(done), tasks.bytes_before(tasks.count()));
    };
    report(0);
    const int at_once = std::max(setting::threads(), io_.requests_at_once());
    tasks.in_waves(0, at_once, wave_length(io_.requests_at_once()),
                   [&](std::int64_t begin, std::int64_t end) {
                     tasks.run(begin, end, at_once, loop);
                     report(end);
                   });
  }

  const Location& root_;
  const VerifyOptions& options_;
  Hierarchy hierarchy_;
  IoScheduler io_;
  Findings findings_;
  std::deque<ArrayCheck> arrays_;
  std::vector<const ScannedNode*> groups_;
};

}  // namespace

VerifyReport verify(const Location& location, const VerifyOptions& options) {
  return Verifier(location, options).run();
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
