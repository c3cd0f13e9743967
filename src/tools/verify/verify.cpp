#include "blazarr/verify.h"

#include <deque>

#include "node/array_state.h"
#include "node/metadata_io.h"
#include "tools/verify/array_check.h"
#include "tools/verify/checks.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

class Verifier {
 public:
  Verifier(const Location& root, const VerifyOptions& options)
      : root_(root),
        options_(options),
        hierarchy_(survey_hierarchy(root)),
        waits_(root.store->concurrency()) {}

  VerifyReport run() {
    for (const SurveyedNode& node : hierarchy_.nodes) add(node);
    check_summary(*root_.store, hierarchy_, hierarchy_.nodes.front(), findings_);
    findings_.edit([&](VerifyReport& report) { report.listed = hierarchy_.listed; });
    list_folders();
    decode();
    for (ArrayCheck& array : arrays_) array.finish();
    return findings_.finish(options_);
  }

 private:
  void add(const SurveyedNode& node) {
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
    parallel_for(std::ssize(arrays_), {.waits = waits_},
                 [&](std::int64_t i, std::int64_t) { arrays_[i].list(); });
    parallel_for(std::ssize(groups_), {.waits = waits_}, [&](std::int64_t i, std::int64_t) {
      findings_.attempt(groups_[i]->path,
                        [&] { find_strays(*root_.store, hierarchy_, *groups_[i], findings_); });
      if (groups_[i] == &hierarchy_.nodes.front()) return;
      check_summary(*root_.store, hierarchy_, *groups_[i], findings_);
    });
  }

  void decode() {
    TaskList tasks;
    ParallelOptions sharing = {.waits = waits_};
    for (ArrayCheck& check : arrays_) {
      tasks.add(check.decoding());
      const CodecChain& chain = check.array().chain();
      sharing.bytes_per_thread = std::max(sharing.bytes_per_thread, chain.scratch_bytes());
      sharing.calling_thread_only |= chain.needs_calling_thread();
    }
    const auto report = [&](std::int64_t done) {
      if (!options_.progress) return;
      options_.progress(tasks.bytes_before(done), tasks.bytes_before(tasks.count()));
    };
    report(0);
    const int lanes = std::max(setting::threads(), waits_);
    tasks.in_waves(0, lanes, wave_length(waits_), [&](std::int64_t begin, std::int64_t end) {
      tasks.run(begin, end, lanes, sharing);
      report(end);
    });
  }

  const Location& root_;
  const VerifyOptions& options_;
  Hierarchy hierarchy_;
  int waits_;
  Findings findings_;
  std::deque<ArrayCheck> arrays_;
  std::vector<const SurveyedNode*> groups_;
};

}  // namespace

VerifyReport verify(const Location& location, const VerifyOptions& options) {
  return Verifier(location, options).run();
}

bool list_stored(const Array& array,
                 const std::function<void(std::span<const std::int64_t>)>& visit) {
  const Holdings holdings(*state_of(array).stored());
  for (std::int64_t i = 0; holdings.listed() && i < holdings.stored_count(); ++i) {
    visit(cell_position(holdings.stored(i), holdings.counts()));
  }
  return holdings.listed();
}

}  // namespace blazarr
