#include "tools/copy/copy_plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "tools/copy/overlap.h"

namespace blazarr {

CopyPlan::CopyPlan(const Location& source, std::uint64_t memory, FunctionRef<void(CopyPlan&)> fill)
    : record_{.source = address_of(*source.store, source.path),
              .contents = {},
              .plan = {},
              .memory = memory} {
  fill(*this);
  for (std::size_t i = 1; i < phases_.size(); ++i) phases_[i].first = phases_[i - 1].end();
  record_.contents = contents_.text();
  record_.plan = plan_.text();
}

const SourceHierarchy& CopyPlan::add_source(SourceHierarchy source) {
  source.list_chunks(contents_);
  return sources_.emplace_back(std::move(source));
}

void CopyPlan::add_node(TargetNode node) {
  plan_.add("", node.documents);
  nodes_.push_back(std::move(node));
}

// Arrays whose tasks are small share the first phase, so that many of them are copied side by side.
void CopyPlan::add_steps(std::vector<Step> steps) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps_.emplace_back(std::move(steps[i]));
    const bool shares = steps.size() == 1 && !step.needs_calling_thread() &&
                        saturating_add(step.task_bytes(), step.thread_bytes()) <= memory() / 32;
    Phase& phase = shares ? phases_.front() : phases_.emplace_back();
    phase.add(step);
    if (i > 0) phase.reads = {step.from().path()};
    if (i + 1 < steps.size()) phase.writes = {step.to().path()};
    plan_.add(step.description() + (shares ? " shared" : ""));
  }
}

void CopyPlan::add_step(Step step, Phase& phase) {
  plan_.add(step.description());
  phase.add(steps_.emplace_back(std::move(step)));
}

void CopyPlan::add_phase(Phase phase, std::string_view description) {
  plan_.add(description);
  phases_.push_back(std::move(phase));
}

std::uint64_t CopyPlan::bytes_before(std::int64_t task) const {
  std::uint64_t bytes = 0;
  for (const Phase& phase : phases_) {
    if (phase.first > task) break;
    bytes =
        saturating_add(bytes, phase.tasks.bytes_before(std::min(task, phase.end()) - phase.first));
  }
  return bytes;
}

void CopyPlan::check_no_overlap(const Location& target) const {
  for (const SourceHierarchy& source : sources_) source.check_no_overlap(target);
}

}  // namespace blazarr
