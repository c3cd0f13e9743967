#include "tools/copy/copy_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "format/array_document.h"
#include "node/array_state.h"
#include "node/metadata_io.h"
#include "node/node_handle.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/local/local_store.h"
#include "store/snapshot_input.h"
#include "tools/copy/overlap.h"

namespace blazarr {
namespace {

// A hash that tells whether a copy is the one that was begun before, perhaps by another process.
// It is FNV-1a, since `std::hash` may differ between builds.
class Fingerprint {
 public:
  void add(std::string_view text) {
    constexpr std::uint64_t kPrime = 0x100000001B3;
    for (const char c : text) hash_ = (hash_ ^ static_cast<unsigned char>(c)) * kPrime;
    hash_ = (hash_ ^ text.size()) * kPrime;
  }

  void add(std::int64_t number) { add(text_of(std::as_bytes(std::span(&number, 1)))); }

  std::string text() const { return fmt::format("{:016x}", hash_); }

 private:
  std::uint64_t hash_ = 0xCBF29CE484222325;
};

void add_file(const std::string& path, Fingerprint& fingerprint) {
  FileStatus status = {};
  if (FileSystem::native().fstatat(AT_FDCWD, path.c_str(), status, 0) < 0 ||
      !S_ISREG(status.st_mode))
    return;
  for (const std::int64_t number :
       {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}) {
    fingerprint.add(number);
  }
}

void add_sample(Store& store, const std::string& key, Fingerprint& fingerprint) {
  std::array<std::byte, 256> start = {};
  retry_on_conflict([&] {
    const auto stored = store.open_for(key, {.size = start.size()});
    if (stored == nullptr) return true;
    const std::size_t size = std::min(start.size(), stored->size());
    fingerprint.add(text_of(SnapshotInput(*stored).fetch(0, std::span(start).first(size))));
    fingerprint.add(static_cast<std::int64_t>(stored->size()));
    return true;
  });
}

// Hashes which objects an array has and, in a local store, their sizes and modification times.
// Other stores would need a request for each, so there the first and last object stand for all.
std::string fingerprint_contents(const StoredArray& array, const StoredChunks& stored_chunks) {
  Store& store = array.store();
  const std::string name = store.name();
  const bool is_local = local_context(store).has_value();
  const std::int64_t count = stored_chunks.stored_count();
  const auto key = [&](std::int64_t i) { return array.key(stored_chunks.position(i)); };
  Fingerprint fingerprint;
  for (std::int64_t i = 0; stored_chunks.listed() && i < count; ++i) {
    checkpoint();
    fingerprint.add(stored_chunks.stored(i));
    if (is_local) add_file(name + '/' + key(i), fingerprint);
  }
  if (is_local || count == 0) return fingerprint.text();
  if (name.starts_with('/')) add_file(name, fingerprint);
  add_sample(store, key(0), fingerprint);
  if (count > 1) add_sample(store, key(count - 1), fingerprint);
  return fingerprint.text();
}

Location as_zarr(const Location& source) {
  const std::optional<std::string> file = npy_path(source);
  return file ? Location(std::make_shared<NpyStore>(*file)) : source;
}

void add_node(std::string_view name, const NodeDocuments& documents, Fingerprint& fingerprint) {
  fingerprint.add(name);
  fingerprint.add(documents.document.dump());
  fingerprint.add(documents.v2_attributes.dump());
}

// Refuses chunks that are stored but cannot be reached, since the copy would silently lack them.
void check_readable(const StoredArray& array, const StoredChunks& stored_chunks) {
  if (!stored_chunks.faults().empty()) std::rethrow_exception(stored_chunks.faults().front());
  if (const std::optional<std::string> key = stored_chunks.find_misnamed()) {
    throw MetadataError(
        "this chunk has another separator or prefix than the metadata says, so a copy would lose "
        "it: correct one of the two",
        array.store().name(), join_path(array.path(), *key));
  }
}

}  // namespace

void Phase::add(const Step& step) {
  tasks.add(step.tasks());
  task_bytes = std::max(task_bytes, step.task_bytes());
  thread_bytes = std::max(thread_bytes, step.thread_bytes());
  needs_calling_thread |= step.needs_calling_thread();
}

CopySource CopySource::of(const Array& array) {
  return {state_of(array).location(), state_of(array).view_calls()};
}

CopyPlan::CopyPlan(const CopySource& source, const Location& target, UnfinishedCopy& destination,
                   const CopyOptions& options, std::uint64_t memory)
    : source_(as_zarr(source.location)),
      hierarchy_(scan_hierarchy(source_)),
      record_{.source = address_of(*source_.store, source_.path),
              .contents = {},
              .plan = {},
              .memory = memory} {
  open_arrays(source.view_calls);
  if (destination.is_npy()) {
    describe_npy(destination, options);
  } else {
    // A group does not show members of another format.
    const std::optional<int> hierarchy_format =
        check_ancestry(target, options.zarr_format).zarr_format;
    describe_nodes(destination.home(), options.zarr_format ? options.zarr_format : hierarchy_format,
                   options);
  }
  list_arrays();

  Fingerprint contents;
  contents.add(record_.source);
  for (const ScannedNode& node : hierarchy_.nodes) add_node(node.path, *node.documents, contents);
  for (const ArrayEntry& array : arrays_) {
    contents.add(array.contents);
    if (const Converter* converter = array.source.array->converter())
      contents.add(converter->description());
  }
  record_.contents = contents.text();

  Fingerprint plan;
  for (const TargetNode& node : nodes_) add_node("", node.documents, plan);
  for (const std::string& step : plan_steps(destination.home())) plan.add(step);
  record_.plan = plan.text();
}

void CopyPlan::open_arrays(const ViewCalls& view_calls) {
  for (std::size_t i = 0; i < hierarchy_.nodes.size(); ++i) {
    const ScannedNode& node = hierarchy_.nodes[i];
    if (const auto array = open_scanned(source_, node, view_calls)) {
      arrays_.push_back({i, {array, nullptr}, dimensions_of(*node.documents, array->metadata())});
    }
  }
  // A v3 scalar has no dimension names to show that it is xarray's. It counts as xarray's if it
  // has a `_FillValue`, or if any other array has dimension names.
  const bool any_named = std::ranges::any_of(
      arrays_, [](const ArrayEntry& array) { return array.dimensions.has_value(); });
  for (ArrayEntry& array : arrays_) {
    const ArrayMetadata& metadata = array.source.array->metadata();
    if (metadata.shape.empty() && metadata.zarr_format == 3 &&
        (any_named || source_of(array).documents.attributes().find("_FillValue") != nullptr)) {
      array.dimensions.emplace();
    }
  }
}

SourceArray CopyPlan::source_of(const ArrayEntry& array) const {
  return {*array.source.array, *hierarchy_.nodes[array.node].documents, array.dimensions};
}

void CopyPlan::describe_npy(UnfinishedCopy& destination, const CopyOptions& options) {
  if (hierarchy_.nodes.front().documents->kind != NodeKind::kArray) {
    throw ArgumentError("a .npy file holds one array, and this is a group", source_.store->name(),
                        source_.path);
  }
  if (options.chunks || options.shards || options.filters || options.compressors ||
      options.zarr_format) {
    throw ArgumentError("a .npy file has no chunks, shards, codecs or Zarr format to choose");
  }
  ArrayEntry& array = arrays_.front();
  const StoredArray& from = *array.source.array;
  const std::shared_ptr<NpyStore> file = destination.bind_npy(from.dtype(), from.layout().shape);
  nodes_.push_back({"", {.zarr_format = 2, .document = file->document()}});
  array.target = std::make_shared<StoredArray>(file, "", parse_array_metadata(file->document(), 2));
}

void CopyPlan::describe_nodes(const Location& home, std::optional<int> zarr_format,
                              const CopyOptions& options) {
  std::vector<DimensionNames> axes;
  axes.reserve(arrays_.size());
  for (const ArrayEntry& array : arrays_) axes.push_back(source_of(array).axes());
  if (options.chunks) check_edges(*options.chunks, "chunks", axes);
  if (options.shards) check_edges(*options.shards, "shards", axes);
  const bool foreign = dynamic_cast<NpyStore*>(source_.store.get()) != nullptr;

  auto array = arrays_.begin();
  for (const ScannedNode& node : hierarchy_.nodes) {
    checkpoint();
    const NodeDocuments& documents = *node.documents;
    const int format = zarr_format.value_or(foreign ? 3 : documents.zarr_format);
    const std::string path = join_path(home.path, relative_path(node.path, source_.path));
    if (documents.kind == NodeKind::kGroup) {
      const bool same = format == documents.zarr_format;
      nodes_.push_back({path, same ? documents : new_group(format, documents.attributes())});
      continue;
    }
    located(*home.store, path, [&] {
      array->target_metadata = make_target_metadata(source_of(*array), options, format, foreign);
      array->target = std::make_shared<StoredArray>(
          home.store, path,
          parse_array_metadata(array->target_metadata.documents.document, format));
    });
    nodes_.push_back({path, std::move(array->target_metadata.documents)});
    ++array;
  }
}

void CopyPlan::list_arrays() {
  IoScheduler(*source_.store).for_each(std::ssize(arrays_), [&](std::int64_t i) {
    SourceChunks& source = arrays_[i].source;
    source.stored_chunks = std::make_shared<StoredChunks>(*source.array);
    check_readable(*source.array, *source.stored_chunks);
    arrays_[i].contents = fingerprint_contents(*source.array, *source.stored_chunks);
  });
}

// Arrays whose tasks are small share the first phase, so that many of them are copied side by side.
std::vector<std::string> CopyPlan::plan_steps(const Location& home) {
  std::vector<std::string> descriptions;
  phases_.emplace_back();
  for (const ArrayEntry& array : arrays_) {
    const std::string scratch = join_path(home.path, fmt::format(".blazarr-copy-{}-", array.node));
    std::vector<Step> steps = plan_rechunk_steps(
        {array.source, array.target, array.target_metadata, record_.memory, {home.store, scratch}});
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps_.emplace_back(std::move(steps[i]));
      const bool shares =
          steps.size() == 1 && !step.needs_calling_thread() &&
          saturating_add(step.task_bytes(), step.thread_bytes()) <= record_.memory / 32;
      Phase& phase = shares ? phases_.front() : phases_.emplace_back();
      phase.add(step);
      if (i > 0) phase.reads = step.from().path();
      if (i + 1 < steps.size()) phase.writes = step.to().path();
      descriptions.push_back(step.description() + (shares ? " shared" : ""));
    }
  }
  for (std::size_t i = 1; i < phases_.size(); ++i) phases_[i].first = phases_[i - 1].end();
  return descriptions;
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
  const OverlapGuard guard(target);
  for (const ScannedNode& node : hierarchy_.nodes) guard.check_node(*source_.store, node.path);
  for (const ArrayEntry& array : arrays_)
    guard.check_keys(*array.source.array, *array.source.stored_chunks);
}

}  // namespace blazarr
