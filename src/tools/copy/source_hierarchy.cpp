#include "tools/copy/source_hierarchy.h"

#include <algorithm>
#include <array>

#include "node/array_state.h"
#include "node/metadata_io.h"
#include "node/node_handle.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/local/local_store.h"
#include "store/npy/npy_store.h"
#include "store/snapshot_input.h"
#include "tools/copy/overlap.h"

namespace blazarr {
namespace {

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

CopySource CopySource::of(const Array& array) {
  return {state_of(array).location(), state_of(array).view_calls()};
}

SourceHierarchy::SourceHierarchy(const CopySource& source)
    : location_(as_zarr(source.location)), hierarchy_(scan_hierarchy(location_)) {
  for (std::size_t i = 0; i < hierarchy_.nodes.size(); ++i) {
    const ScannedNode& node = hierarchy_.nodes[i];
    if (const auto array = open_scanned(location_, node, source.view_calls)) {
      arrays_.push_back({i, {array, nullptr}, dimensions_of(*node.documents, array->metadata())});
    }
  }
  // A v3 scalar has no dimension names to show that it is xarray's. It counts as xarray's if it
  // has a `_FillValue`, or if any other array has dimension names.
  const bool any_named = std::ranges::any_of(
      arrays_, [](const ArrayEntry& array) { return array.dimensions.has_value(); });
  for (ArrayEntry& array : arrays_) {
    const ArrayMetadata& metadata = array.chunks.array->metadata();
    if (metadata.shape.empty() && metadata.zarr_format == 3 &&
        (any_named || source_of(array).documents.attributes().find("_FillValue") != nullptr)) {
      array.dimensions.emplace();
    }
  }
}

SourceArray SourceHierarchy::source_of(const ArrayEntry& array) const {
  return {*array.chunks.array, *hierarchy_.nodes[array.node].documents, array.dimensions};
}

void SourceHierarchy::list_chunks(Fingerprint& contents) {
  std::vector<std::string> listed(arrays_.size());
  IoScheduler(*location_.store).for_each(std::ssize(arrays_), [&](std::int64_t i) {
    SourceChunks& source = arrays_[i].chunks;
    source.stored_chunks = std::make_shared<StoredChunks>(*source.array);
    check_readable(*source.array, *source.stored_chunks);
    listed[i] = fingerprint_contents(*source.array, *source.stored_chunks);
  });
  contents.add(address_of(*location_.store, location_.path));
  for (const ScannedNode& node : hierarchy_.nodes) contents.add(node.path, *node.documents);
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    contents.add(listed[i]);
    if (const Converter* converter = arrays_[i].chunks.array->converter())
      contents.add(converter->description());
  }
}

void SourceHierarchy::check_no_overlap(const Location& target) const {
  const OverlapGuard guard(target);
  for (const ScannedNode& node : hierarchy_.nodes) guard.check_node(*location_.store, node.path);
  for (const ArrayEntry& array : arrays_)
    guard.check_keys(*array.chunks.array, *array.chunks.stored_chunks);
}

}  // namespace blazarr
