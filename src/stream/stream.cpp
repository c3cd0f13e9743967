// Implements blazarr/stream.h.
#include <fmt/format.h>

#include "node/array_state.h"
#include "stream/writer.h"

namespace blazarr {
namespace {

std::string summarize(const std::vector<StreamFailure>& failures) {
  const std::string& first = failures.at(0).message;
  return failures.size() == 1 ? first : fmt::format("{} (and {} more)", first, failures.size() - 1);
}

StreamMembers members_of(const std::map<std::string, Array>& arrays, const WriteOptions& write) {
  StreamMembers members;
  for (const auto& [name, array] : arrays) members.emplace(name, StreamMember{array, write});
  return members;
}

std::map<std::string, Array> arrays_below(const Group& group) {
  std::map<std::string, Array> arrays;
  for (const Member& member : group.members(std::nullopt)) {
    if (member.node && member.kind == NodeKind::kArray) {
      arrays.emplace(member.name, std::get<Array>(*member.node));
    }
  }
  return arrays;
}

}  // namespace

StreamError::StreamError(std::vector<StreamFailure> failures)
    : Error(summarize(failures)), failures_(std::move(failures)) {}

StreamWriter::StreamWriter(const std::map<std::string, Array>& arrays, const StreamOptions& options)
    : state_(std::make_unique<State>(members_of(arrays, options.write), options)) {}

StreamWriter::StreamWriter(const Group& group, const StreamOptions& options)
    : StreamWriter(arrays_below(group), options) {}

StreamWriter::~StreamWriter() = default;

void StreamWriter::push(std::string_view name, const ConstView& row, const NamedIndex& index) {
  state_->push(name, row, index);
}

void StreamWriter::write(std::string_view name, const ConstView& values, const NamedIndex& index) {
  state_->write(name, values, index);
}

void StreamWriter::flush(bool full_only) { state_->flush(full_only); }

void StreamWriter::wait() { state_->wait(); }

void StreamWriter::close() { state_->close(); }

std::int64_t StreamWriter::committed(std::string_view name, const NamedIndex& index) {
  return state_->committed(name, index);
}

// The record is read before the shape: see node/progress_record.h.
LaneCounts committed_rows(const Array& array) {
  std::optional record = read_progress(*state_of(array).stored(), IfDamaged::kThrow);
  array.refresh();
  return located(*array.store(), array.path(), [&] {
    const Shape shape = array.shape();
    if (!record || record->axis >= shape.size()) {
      record.emplace().axis = row_axis(names_of_axes(array), std::nullopt);
    }
    const DimsView lanes = DimsView(shape).first(record->axis);
    return LaneCounts{.shape = {lanes.begin(), lanes.end()}, .rows = record->counts_within(shape)};
  });
}

}  // namespace blazarr
