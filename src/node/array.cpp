#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "format/array_document.h"
#include "node/array_state.h"
#include "node/metadata_io.h"
#include "plan/box.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"

namespace blazarr {
namespace {

Shape only_shape(const ChunkGrid& grid, const StoredArray& array) {
  if (is_regular(grid)) return max_edges(grid);
  throw UnsupportedError("the grid is rectilinear, so no one shape describes it",
                         array.store().name(), array.path());
}

// Adds up `weight` over the stored objects that lie within the array's shape.
std::int64_t sum_over_stored(const StoredArray& array, FunctionRef<std::int64_t(DimsView)> weight) {
  const Dims counts = cell_counts(array.metadata().grid, array.metadata().shape);
  std::uint64_t sum = 0;
  for_each_stored_object(array, [&](DimsView object) {
    if (std::ranges::equal(object, counts, std::less())) sum = saturating_add(sum, weight(object));
  });
  return static_cast<std::int64_t>(std::min<std::uint64_t>(sum, INT64_MAX));
}

Array view_of(const Array::State& array, ViewCalls::value_type call) {
  ViewCalls calls = array.view_calls();
  calls.push_back(std::move(call));
  return make_handle<Array>(array.for_reading(), array.documents(), std::move(calls));
}

}  // namespace

Array::State::Loaded::Loaded(const NodeHandle& handle, std::shared_ptr<const NodeDocuments> node,
                             ArrayMetadata metadata, std::shared_ptr<const Converter> view)
    : documents(std::move(node)),
      array(handle.location().store, handle.path(), std::move(metadata), handle.cache(),
            {.origin = documents->origin ? documents->origin : std::make_shared<DocumentOrigin>(),
             .is_listed = handle.is_listed()},
            std::move(view)) {}

Array::State::State(NodeHandle handle, std::shared_ptr<const NodeDocuments> documents,
                    ViewCalls calls)
    : NodeHandle(std::move(handle)),
      view_calls_(std::move(calls)),
      latest_(bind(std::move(documents))) {}

auto Array::State::bind(std::shared_ptr<const NodeDocuments> documents) const
    -> std::shared_ptr<const Loaded> {
  const std::string key = join_path(path(), document_key(documents->zarr_format, NodeKind::kArray));
  return located(store(), key, [&] {
    ArrayMetadata metadata = parse_array_metadata(*documents);
    auto view = view_calls_.empty()
                    ? nullptr
                    : std::make_shared<Converter>(metadata, documents->attributes(), view_calls_);
    return std::make_shared<Loaded>(*this, std::move(documents), std::move(metadata),
                                    std::move(view));
  });
}

std::shared_ptr<const StoredArray> Array::State::stored() const {
  std::shared_ptr<const Loaded> loaded = latest_.get();
  const StoredArray* array = &loaded->array;
  return {std::move(loaded), array};
}

std::int64_t Array::State::count_stored() const {
  return sum_over_stored(*stored(), [](DimsView) { return std::int64_t{1}; });
}

void Array::State::reload() {
  latest_.reload([&] {
    return bind(std::make_shared<NodeDocuments>(
        reload_node(store(), path(), documents()->zarr_format, NodeKind::kArray)));
  });
}

Shape Array::shape() const { return state_->stored()->metadata().shape; }

DataType Array::dtype() const { return state_->stored()->dtype(); }

Shape Array::chunks() const {
  const auto array = state_->stored();
  return only_shape(array->layout().chunks, *array);
}

std::optional<Shape> Array::shards() const {
  const auto array = state_->stored();
  if (!array->is_sharded()) return {};
  return only_shape(array->layout().objects, *array);
}

Shape Array::chunk_counts() const {
  const auto array = state_->stored();
  Shape counts = array->layout().shape;
  std::ranges::transform(array->layout().chunks, counts, counts.begin(), &AxisGrid::count);
  return counts;
}

std::vector<Shape> Array::write_chunk_sizes() const {
  const auto array = state_->stored();
  const ArrayMetadata& metadata = array->metadata();
  std::vector<Shape> sizes(metadata.shape.size());
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const AxisGrid& grid = metadata.grid[axis];
    const std::int64_t length = metadata.shape[axis];
    sizes[axis].resize(grid.count(length));
    for (std::int64_t chunk = 0; chunk < std::ssize(sizes[axis]); ++chunk) {
      sizes[axis][chunk] = std::min(grid.edge(chunk), length - grid.start(chunk));
    }
  }
  return sizes;
}

std::optional<std::string> Array::fill_value() const {
  const auto array = state_->stored();
  return array->view() ? array->view()->fill_value() : array->metadata().fill_value;
}

std::vector<std::optional<std::string>> Array::dimension_names() const {
  return state_->stored()->metadata().dimension_names;
}

int Array::zarr_format() const { return state_->documents()->zarr_format; }

Json Array::metadata() const { return state_->documents()->document; }

Json Array::attributes() const {
  if (const auto array = state_->stored(); array->view()) return array->view()->attributes();
  return located(*store(), path(), [&] { return state_->documents()->attributes(); });
}

const std::shared_ptr<Store>& Array::store() const { return state_->location().store; }

const std::string& Array::path() const { return state_->path(); }

bool Array::read_only() const { return state_->read_only(); }

std::int64_t Array::nchunks_initialized() const {
  const auto array = state_->stored();
  const Layout& layout = array->layout();
  return sum_over_stored(*array, [&](DimsView object) {
    std::int64_t chunks = 1;
    for (std::size_t axis = 0; array->is_sharded() && axis < object.size(); ++axis) {
      chunks *= layout.objects[axis].edge(object[axis]) / layout.chunks[axis].max_edge();
    }
    return chunks;
  });
}

std::uint64_t Array::nbytes_stored() const {
  std::vector<std::string> keys;
  store()->list(path(), [&](std::string_view key) { keys.push_back(join_path(path(), key)); });
  std::atomic<std::uint64_t> total = 0;
  const auto add = [&](std::size_t, const Snapshot* value) {
    if (value != nullptr) total += value->size();
  };
  parallel_for(std::ssize(keys), IoScheduler(*store()).loop({.max_grain = 256}),
               [&](std::int64_t begin, std::int64_t end) {
                 store()->open_each(std::span(keys).subspan(begin, end - begin), add);
               });
  return total;
}

void Array::update_attributes(const std::function<void(Json&)>& edit) const {
  state_->store_attributes(zarr_format(), NodeKind::kArray, edit);
  state_->reload();
}

Array Array::with_cache(Cache cache) const {
  return Array(std::make_shared<State>(state_->with_cache(std::move(cache)), state_->documents(),
                                       state_->view_calls()));
}

Array Array::astype(const DataType& dtype, const ConvertOptions& options) const {
  return view_of(*state_, Cast{dtype, options});
}

Array Array::decoded(const DecodeOptions& options) const { return view_of(*state_, options); }

const std::optional<Cache>& Array::cache() const { return state_->cache(); }

void Array::refresh() const {
  state_->forget_cached();
  state_->reload();
}

}  // namespace blazarr
