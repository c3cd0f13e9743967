// Stream writers, for the Python module.
#include "binding/internal.h"
#include "stream/writer.h"

namespace blazarr {

struct detail::StreamAccess {
  static std::unique_ptr<StreamWriter> make(StreamMembers members, const StreamOptions& options) {
    return std::unique_ptr<StreamWriter>(
        new StreamWriter(std::make_unique<StreamWriter::State>(std::move(members), options)));
  }

  static const StreamWriter::State& state(const StreamWriter& writer) { return *writer.state_; }
};

namespace binding {
namespace {

RowSink row_sink(const StreamWriter::State& writer, const std::string& name,
                 const StreamMember& member) {
  ArrayStream& stream = *member.stream;
  const RowLayout& layout = stream.layout();
  DimensionNames names(layout.axis() + 1);
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    // A name that is repeated picks only the first of its axes.
    const std::optional<std::string>& own = member.names[axis];
    if (own && find_axis(member.names, *own) == axis) names[axis] = own;
  }
  const auto try_push = [&writer, &stream, &layout](DimsView position, const void* row) {
    const auto lane = lane_number(position.first(layout.axis()), layout.lane_shape());
    if (!lane || writer.is_inherited()) return false;
    std::optional<std::int64_t> index;
    if (position.back() >= 0) index = position.back();
    return stream.try_push(*lane, index, static_cast<const std::byte*>(row));
  };
  return {.name = name,
          .dtype = member.array.dtype(),
          .row_shape = {layout.row_shape().begin(), layout.row_shape().end()},
          .axis_names = std::move(names),
          .try_push = try_push};
}

}  // namespace

std::unique_ptr<StreamWriter> make_stream_writer(
    const std::map<std::string, std::pair<Array, WriteOptions>>& arrays,
    const StreamOptions& options) {
  StreamMembers members;
  for (const auto& [name, given] : arrays) {
    members.emplace(name, StreamMember{given.first, given.second});
  }
  return detail::StreamAccess::make(std::move(members), options);
}

const Array& array_of(const StreamWriter& writer, std::string_view name) {
  return detail::StreamAccess::state(writer).member(name).array;
}

std::vector<RowSink> row_sinks(const StreamWriter& writer) {
  const StreamWriter::State& state = detail::StreamAccess::state(writer);
  std::vector<RowSink> sinks;
  for (const auto& [name, member] : state.members()) {
    if (member.stream) sinks.push_back(row_sink(state, name, member));
  }
  return sinks;
}

}  // namespace binding
}  // namespace blazarr
