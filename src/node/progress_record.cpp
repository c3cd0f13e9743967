#include "node/progress_record.h"

#include <fmt/format.h>
#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "format/json_fields.h"
#include "os/process.h"
#include "plan/box.h"
#include "store/key.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

constexpr std::int64_t kVersion = 1;
constexpr std::uint64_t kMaxRecordSize = 256 * kMiB;
constexpr FirstRead kWholeRecord = {.part = FirstRead::Part::kWhole, .size = kMaxRecordSize};

constexpr std::int64_t kMaxLanes = std::int64_t{1} << 20U;

// Unlike `as_size`, this refuses a number in quotes.
std::int64_t as_count(const Json& value, std::string_view field) {
  const std::int64_t count = value.to_int().value_or(-1);
  if (count < 0) refuse_field(field, "a count", value);
  return count;
}

ProgressRecord from_json(const Json& document, std::size_t rank) {
  const std::int64_t version = as_count(required_field(document, "version"), "version");
  if (version != kVersion) {
    throw UnsupportedError(fmt::format("the progress record has version {}", version));
  }
  ProgressRecord record;
  record.axis = as_count(required_field(document, "axis"), "axis");
  if (record.axis >= rank) refuse_field("axis", "an axis of the array", record.axis);
  record.epoch = as_string(required_field(document, "epoch"), "epoch");
  for (const Json& lane : as_list(required_field(document, "lanes"), "lanes")) {
    Shape numbers;
    for (const Json& number : as_list(lane, "lanes")) numbers.push_back(as_count(number, "lanes"));
    if (numbers.size() != record.axis + 1) refuse_field("lanes", "a position and a count", lane);
    record.rows[Shape(numbers.begin(), numbers.end() - 1)] = numbers.back();
  }
  return record;
}

Json to_json(const ProgressRecord& record) {
  Json::Array lanes;
  for (const auto& [position, rows] : record.rows) {
    Json::Array numbers(position.begin(), position.end());
    numbers.emplace_back(rows);
    lanes.push_back(Json::array(std::move(numbers)));
  }
  Json document =
      Json::object({{"version", kVersion}, {"epoch", record.epoch}, {"axis", record.axis}});
  document.set("lanes", Json::array(std::move(lanes)));
  return document;
}

std::optional<ProgressRecord> parse(const Snapshot* stored, const StoredArray& array,
                                    IfDamaged if_damaged) {
  if (stored == nullptr) return std::nullopt;
  try {
    if (stored->size() > kMaxRecordSize) throw MetadataError("the progress record is too large");
    SnapshotInput input(*stored);
    return from_json(Json::parse(text_of(input.all())), array.metadata().shape.size());
  } catch (const MetadataError&) {
    if (if_damaged == IfDamaged::kThrow) throw;
    return std::nullopt;
  }
}

// Calls `attempt` with the record's key, and again after each conflict with another writer.
void at_record(const StoredArray& array, FunctionRef<bool(const std::string&)> attempt) {
  const std::string key = join_path(array.path(), kProgressKey);
  array.at_key(key, [&] { retry_on_conflict([&] { return attempt(key); }); });
}

bool has_chunks(Store& store, std::string_view folder) {
  const FolderListing listing = store.list_folder(folder);
  const auto is_chunk = [](const std::string& name) {
    return name == "c" || name.starts_with("c.") ||
           name.find_first_not_of("0123456789.") == std::string::npos;
  };
  return std::ranges::any_of(listing.keys, is_chunk) ||
         std::ranges::any_of(listing.folders, [&](const std::string& name) {
           return is_chunk(name) && has_chunks(store, join_path(folder, name));
         });
}

}  // namespace

std::int64_t count_lanes(DimsView lane_shape) {
  if (product(lane_shape) <= kMaxLanes) return product(lane_shape);
  throw LimitError(fmt::format("lanes of shape {} are over the limit of {} lanes",
                               format_shape(lane_shape), kMaxLanes));
}

Shape lane_position(std::int64_t lane, DimsView lane_shape) {
  const Dims position = cell_position(lane, lane_shape);
  return {position.begin(), position.end()};
}

std::optional<std::int64_t> lane_number(DimsView position, DimsView lane_shape) {
  std::int64_t lane = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    if (position[axis] < 0 || position[axis] >= lane_shape[axis]) return std::nullopt;
    lane = lane * lane_shape[axis] + position[axis];
  }
  return lane;
}

ProgressRecord ProgressRecord::start(std::size_t axis) {
  return {.epoch = random_token(), .axis = axis, .rows = {}};
}

std::vector<std::int64_t> ProgressRecord::counts_within(const Shape& shape) const {
  const DimsView lane_shape = DimsView(shape).first(axis);
  std::vector<std::int64_t> counts(count_lanes(lane_shape));
  for (const auto& [position, count] : rows) {
    if (const auto lane = lane_number(position, lane_shape)) {
      counts[*lane] = std::min(count, shape[axis]);
    }
  }
  return counts;
}

std::optional<ProgressRecord> read_progress(const StoredArray& array, IfDamaged if_damaged) {
  std::optional<ProgressRecord> record;
  at_record(array, [&](const std::string& key) {
    record = parse(array.store().open_for(key, kWholeRecord).get(), array, if_damaged);
    return true;
  });
  return record;
}

void check_resumable(const StoredArray& array) {
  const auto has_record = [&] {
    return array.store().open(join_path(array.path(), kProgressKey)) != nullptr;
  };
  // Another writer may begin meanwhile, but it stores the record before any chunk.
  if (has_record() || !has_chunks(array.store(), array.path()) || has_record()) return;
  throw ArgumentError(
      "cannot resume: the array holds data, and no record of a stream's progress. A copy leaves "
      "that record behind. To add rows use `append`, and to overwrite them leave `resume` out");
}

bool has_epoch(const StoredArray& array, const std::string& epoch) {
  // Every record that `to_json` writes begins with this text.
  std::string start = Json::object({{"version", kVersion}, {"epoch", epoch}}).dump();
  start.pop_back();
  bool found = false;
  at_record(array, [&](const std::string& key) {
    const std::shared_ptr<const Snapshot> stored =
        array.store().open_for(key, {.size = start.size()});
    if (stored == nullptr || stored->size() < start.size()) return true;
    found = text_of(SnapshotInput(*stored, {.size = start.size()}).all()) == start;
    if (found) return true;
    const std::optional record = parse(stored.get(), array, IfDamaged::kIgnore);
    found = record && record->epoch == epoch;
    return true;
  });
  return found;
}

void edit_progress(const StoredArray& array,
                   FunctionRef<void(std::optional<ProgressRecord>&)> edit) {
  at_record(array, [&](const std::string& key) {
    const std::unique_ptr<Transaction> transaction = array.store().begin(key);
    std::optional record =
        parse(transaction->current_for(kWholeRecord).get(), array, IfDamaged::kIgnore);
    edit(record);
    if (!record) return transaction->commit_erase();
    transaction->append(bytes_of(to_json(*record).dump()));
    return transaction->commit();
  });
}

void cut_progress(const StoredArray& array, const Shape& shape) {
  if (!read_progress(array, IfDamaged::kIgnore)) return;
  edit_progress(array, [&](std::optional<ProgressRecord>& record) {
    if (!record) return;
    record->epoch = random_token();
    std::erase_if(record->rows, [&](const auto& lane) { return !lane_number(lane.first, shape); });
    for (auto& [position, count] : record->rows) count = std::min(count, shape[record->axis]);
  });
  array.store().sync_folder(array.path());
}

}  // namespace blazarr
