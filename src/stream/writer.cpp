// Implements blazarr/stream.h.
#include "stream/writer.h"

#include <fmt/format.h>

#include <cstdio>
#include <ranges>

#include "base/text.h"
#include "engine/device.h"
#include "node/array_state.h"
#include "runtime/durability.h"
#include "stream/arguments.h"
#include "stream/buffer_sizes.h"

namespace blazarr {
namespace {

template <class Work>
auto at_member(const StreamMember& member, const Work& work) {
  return located(*member.array.store(), member.array.path(), work);
}

// Returns nothing, and keeps the reason, if the member can take no rows. That is no error yet,
// since it may be there only for `write`.
std::optional<std::size_t> find_row_axis(StreamMember& member, const StreamOptions& options) {
  try {
    return at_member(member, [&] {
      if (member.array.dtype().has_variable_size()) {
        throw UnsupportedError("elements of variable size can be written, but not pushed");
      }
      const std::size_t axis = row_axis(member.names, options.along);
      count_lanes(DimsView(member.array.shape()).first(axis));
      if (options.resume) check_resumable(*state_of(member.array).stored());
      return axis;
    });
  } catch (const Error&) {
    member.refusal = std::current_exception();
    return std::nullopt;
  }
}

std::shared_ptr<Destination> open_destination(const std::string& name, const StreamMember& member,
                                              std::size_t axis, StreamOptions options) {
  options.write = member.write;
  return at_member(member, [&] {
    const std::optional found = read_progress(
        *state_of(member.array).stored(), options.resume ? IfDamaged::kThrow : IfDamaged::kIgnore);
    return std::make_shared<Destination>(name, member.array, axis, options, found);
  });
}

ArrayStream& stream_of(const StreamMember& member) {
  if (!member.stream) std::rethrow_exception(member.refusal);
  return *member.stream;
}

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

StreamWriter::State::State(StreamMembers members, const StreamOptions& options)
    : durable_(options.durable), parts_(std::make_unique<Parts>()) {
  if (options.buffer_device.value_or(kHost) != kHost) device::check_device(*options.buffer_device);
  parts_->members = std::move(members);
  std::vector<std::shared_ptr<Destination>> destinations;
  std::vector<StreamMember*> streamed;
  bool along_exists = !options.along;
  for (auto& [name, member] : parts_->members) {
    state_of(member.array).require_writable();
    member.array.refresh();
    member.names = names_of_axes(member.array);
    along_exists = along_exists || find_axis(member.names, *options.along);
    const std::optional<std::size_t> axis = find_row_axis(member, options);
    if (!axis) continue;
    destinations.push_back(open_destination(name, member, *axis, options));
    streamed.push_back(&member);
  }
  if (!along_exists) {
    throw ArgumentError(fmt::format("no array has a dimension '{}'", *options.along));
  }
  const BufferSizes sizes = choose_buffer_sizes(destinations, options);
  parts_->scheduler = std::make_shared<Scheduler>(destinations, sizes.limits);
  for (std::size_t i = 0; i < streamed.size(); ++i) {
    streamed[i]->stream =
        std::make_unique<ArrayStream>(streamed[i]->array, *destinations[i], scheduler(),
                                      sizes.buffer_rows[i], options.buffer_device);
  }
}

const StreamMember& StreamWriter::State::member(std::string_view name) const {
  const auto found = members().find(name);
  if (found != members().end()) return found->second;
  constexpr std::size_t kMostListed = 10;
  std::string listed;
  for (const std::string& other : members() | std::views::keys | std::views::take(kMostListed)) {
    listed += fmt::format(" '{}'", other);
  }
  throw ArgumentError(fmt::format("the stream writer has no array '{}'; it has:{}{}", name, listed,
                                  members().size() > kMostListed ? " and more" : ""));
}

void StreamWriter::State::check_process() const {
  if (!is_inherited()) return;
  throw ArgumentError(
      "this stream writer belongs to the process that forked this one: make a new one here");
}

void StreamWriter::State::check_open() const {
  check_process();
  if (phase_ != Phase::kOpen) throw_writer_closed();
}

StreamError::StreamError(std::vector<StreamFailure> failures)
    : Error(summarize(failures)), failures_(std::move(failures)) {}

StreamWriter::StreamWriter(const std::map<std::string, Array>& arrays, const StreamOptions& options)
    : state_(std::make_unique<State>(members_of(arrays, options.write), options)) {}

StreamWriter::StreamWriter(const Group& group, const StreamOptions& options)
    : StreamWriter(arrays_below(group), options) {}

StreamWriter::~StreamWriter() {
  if (state_->is_inherited()) {
    std::ignore = state_->parts_.release();
    return;
  }
  try {
    close();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "blazarr: a stream writer was dropped, and could not be closed: %s\n",
                 error.what());
  }
  state_->scheduler().stop();
}

void StreamWriter::push(std::string_view name, const ConstView& row, const NamedIndex& index) {
  state_->check_open();
  Scheduler& scheduler = state_->scheduler();
  scheduler.throw_failures();
  const StreamMember& target = state_->member(name);
  ArrayStream& stream = stream_of(target);
  try {
    const RowAddress address = address_rows(stream.layout(), target.names, index);
    if (row.shape != address.shape) {
      throw ArgumentError(fmt::format("the values pushed to '{}' have shape {}, and must have {}",
                                      name, format_shape(row.shape), format_shape(address.shape)));
    }
    const DenseValues dense(row, stream.layout().array().metadata().dtype);
    stream.push(address.lanes, address.row, dense.place());
  } catch (const StreamError&) {
    throw;
  } catch (Error& error) {
    error.locate(target.array.store()->name(), target.array.path());
    throw;
  }
  if (scheduler.has_threads()) return;
  scheduler.work_here();
  scheduler.throw_failures();
}

void StreamWriter::write(std::string_view name, const ConstView& values, const NamedIndex& index) {
  state_->check_open();
  state_->scheduler().throw_failures();
  const StreamMember& target = state_->member(name);
  const Selection selection =
      at_member(target, [&] { return select_by_name(target.names, index); });
  const DurabilityScope durability(state_->durable_);
  target.array.select(selection).write(values, target.write);
}

void StreamWriter::flush(bool full_only) {
  state_->check_open();
  Scheduler& scheduler = state_->scheduler();
  for (const auto& [name, member] : state_->members()) {
    if (member.stream && !full_only) member.stream->flush();
  }
  if (!scheduler.has_threads()) return wait();
  scheduler.request_flush();
  scheduler.throw_failures();
}

void StreamWriter::wait() {
  state_->check_process();
  Scheduler& scheduler = state_->scheduler();
  if (state_->phase_ == State::Phase::kClosed) return;
  scheduler.request_flush();
  scheduler.wait_for_flush();
  scheduler.throw_failures();
}

void StreamWriter::close() {
  using enum State::Phase;
  state_->check_process();
  Scheduler& scheduler = state_->scheduler();
  State::Phase before = kOpen;
  if (!state_->phase_.compare_exchange_strong(before, kClosing) && before == kClosed) return;
  for (const auto& [name, member] : state_->members()) {
    if (member.stream) member.stream->close();
  }
  scheduler.request_flush();
  scheduler.wait_for_flush();
  scheduler.stop();
  scheduler.wait_for_threads();
  state_->phase_ = kClosed;
  scheduler.throw_unseen_failures();
}

std::int64_t StreamWriter::committed(std::string_view name, const NamedIndex& index) {
  state_->check_process();
  state_->scheduler().throw_failures();
  const StreamMember& target = state_->member(name);
  const ArrayStream& stream = stream_of(target);
  return at_member(target, [&] {
    const RowAddress address = address_rows(stream.layout(), target.names, index);
    if (address.row || address.lanes.empty()) {
      throw ArgumentError("committed takes at least one lane, and no row");
    }
    std::int64_t least = RowLayout::kUnbounded;
    for (const std::int64_t lane : address.lanes) least = std::min(least, stream.committed(lane));
    return least;
  });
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
