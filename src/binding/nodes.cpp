// Arrays and groups, for the Python module.
#include "base/handles.h"
#include "base/mutex.h"
#include "binding/internal.h"
#include "engine/read/read.h"
#include "format/array_document.h"
#include "format/dialects.h"
#include "format/netcdf.h"
#include "node/ancestors.h"
#include "node/array_state.h"
#include "node/dimension_names.h"
#include "node/erase_node.h"
#include "node/group_state.h"
#include "node/location.h"
#include "node/metadata_io.h"
#include "node/overwrite/replacement.h"
#include "node/prepared_read.h"
#include "runtime/trace.h"
#include "store/address.h"
#include "tools/copy/copier.h"
#include "tools/copy/xarray_metadata.h"
#include "tools/pyramid/pyramid.h"

namespace blazarr::binding {
namespace {

// Passes chunks on to another sink, and counts the absent chunks of each stored object.
class AbsenceTally final : public ChunkSink {
 public:
  AbsenceTally(const Layout& layout, const ChunkSink& next) : layout_(layout), next_(next) {}

  void take_decoded(const Placement& placement, const std::byte* chunk) const override {
    next_.take_decoded(placement, chunk);
    if (chunk != nullptr) return;
    Shape object(placement.position.size());
    for (std::size_t axis = 0; axis < object.size(); ++axis) {
      const std::int64_t start = layout_.chunks[axis].start(placement.position[axis]);
      object[axis] = layout_.objects[axis].chunk_of(start);
    }
    const MutexLock lock(mutex_);
    ++counts_[std::move(object)];
  }

  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override {
    next_.take_encoded(placement, chain, encoded);
  }

  bool fetches_in_place() const override { return next_.fetches_in_place(); }

  std::uint64_t scratch_bytes(const CodecChain& chain, const Plan& plan) const override {
    return next_.scratch_bytes(chain, plan);
  }

  // The positions of the objects that had none of the chunks that the plan wants.
  std::vector<Shape> absent_objects(const Plan& plan) const {
    const MutexLock lock(mutex_);
    std::vector<Shape> absent;
    for (std::int64_t i = 0; !counts_.empty() && i < plan.object_count(); ++i) {
      const Plan::Object object = plan.object(i);
      const auto found = counts_.find({object.position().begin(), object.position().end()});
      if (found != counts_.end() && found->second >= object.piece_count()) {
        absent.push_back(found->first);
      }
    }
    return absent;
  }

 private:
  const Layout& layout_;
  const ChunkSink& next_;
  mutable Mutex mutex_;
  mutable std::map<Shape, std::int64_t> counts_ GUARDED_BY(mutex_);
};

CopySource copy_source(const CopyFrom& source) {
  const Array* array = std::get_if<Array>(&source);
  return array != nullptr ? CopySource::of(*array) : CopySource{std::get<Location>(source)};
}

CopyJob job_of(const CopyFrom& source, const Location& target, const CopyOrPyramid& options) {
  return std::visit([&](const auto& own) { return make_job(copy_source(source), target, own); },
                    options);
}

}  // namespace

std::string local_path(std::string_view text) { return blazarr::local_path(text); }

std::shared_ptr<Store> remote_store(std::string_view url, const RemoteOptions& options) {
  return open_place(Address::parse(url), false, options);
}

std::string inside_top_folder(const Location& location) {
  return blazarr::inside_top_folder(location).path;
}

std::optional<int> hierarchy_format(const Location& location) {
  return check_ancestry(location, {}).zarr_format;
}

int format_for_members(const Group& group) { return state_of(group).format_for_members(); }

void erase_node(const Location& location) { blazarr::erase_node(*location.store, location.path); }

Array open_with_document(const Location& location, bool writable, int zarr_format, Json document) {
  auto documents = std::make_shared<const NodeDocuments>(
      NodeDocuments{.zarr_format = zarr_format, .document = std::move(document)});
  if (may_hide_netcdf(*documents)) {
    documents = std::make_shared<const NodeDocuments>(
        find_node(*location.store, location.path, 2).value_or(*documents));
  }
  return make_handle<Array>(NodeHandle(location, writable), std::move(documents));
}

Json standard_metadata(const Array& array) {
  Json document = array.metadata();
  standardize(document, array.zarr_format(), has_netcdf_attribute(array.attributes()));
  return document;
}

DimensionNames names_of_axes(const Array& array) { return blazarr::names_of_axes(array); }

bool fill_can_mask(const Array& view) {
  const auto stored = state_of(view).stored();
  return !stored->view() || stored->view()->fill_can_mask();
}

DataType interpolated_type(const Array& array) {
  const Array::State::Interpolated source = state_of(array).to_interpolate();
  return source.view ? source.view->dtype() : source.array->dtype();
}

std::uint64_t revision_of(const Array& array) {
  return state_of(array).stored()->freshness().revision();
}

std::int64_t count_stored(const Array& array) { return state_of(array).count_stored(); }

void translate_for_xarray(ArrayOptions& options, Json document, int source_format) {
  NodeDocuments source = {.zarr_format = source_format, .document = std::move(document)};
  if (source_format == 2) source.v2_attributes = options.attributes;
  const ArrayMetadata metadata = parse_array_metadata(source.document, source_format);
  if (const std::optional<DimensionNames> dimensions = dimensions_of(source, metadata)) {
    blazarr::translate_for_xarray(metadata, *dimensions, options);
  }
}

std::vector<Shape> read_noting_absent(const Region& region, const View& out, StringPool* strings) {
  const trace::Span span(trace::Stage::kRead);
  const Region::State& state = state_of(region);
  std::vector<Shape> absent;
  at_array(*state.array, [&] {
    const PreparedRead prepared(state, out, {.strings = strings}, false);
    std::vector<BatchMember> members;
    prepared.add_to(members);
    for (const BatchMember& member : members) {
      const AbsenceTally tally(member.array.layout(), member.scatter);
      read(member.array, member.plan, tally, CacheUse::kRead);
      absent = tally.absent_objects(member.plan);
    }
    prepared.finish();
  });
  return absent;
}

std::optional<Overwrite> begin_overwrite(const Location& target, NodeKind kind) {
  const std::shared_ptr<Replacement> replacement = Replacement::if_needed(target);
  if (!replacement) return std::nullopt;
  replacement->begin(kind);
  return Overwrite{.staging = replacement->staging(),
                   .commit = [replacement] { replacement->commit(); },
                   .discard = [replacement] { replacement->discard(); }};
}

void run_copy(const CopyFrom& source, const Location& target, const CopyOrPyramid& options,
              int workers, RunCopyTasks spread) {
  std::optional<Helpers> helpers;
  if (spread) helpers = {.count = workers, .run = std::move(spread)};
  Copier::copy(job_of(source, target, options), helpers);
}

RunCopyTasks join_copy(const CopyFrom& source, const Location& target,
                       const CopyOrPyramid& options) {
  CopyJob job = job_of(source, target, options);
  job.resume = true;
  return std::bind_front(&Copier::help, std::make_shared<Copier>(std::move(job)));
}

}  // namespace blazarr::binding
