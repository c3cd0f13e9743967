// What running inside zarr-python and Dask takes, beside the public API.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <map>
#include <mutex>

#include "module.h"
#include "engine/read/read.h"
#include "format/netcdf.h"
#include "node/array_state.h"
#include "node/metadata_io.h"
#include "node/prepared_read.h"
#include "numpy_memory.h"
#include "runtime/loop.h"
#include "runtime/parallel.h"
#include "runtime/trace.h"
#include "selection.h"
#include "store_handle.h"
#include "text.h"

namespace blazarr::python {
namespace {

// An array by a document that the caller has already read.
Array array_of_document(const StoreHandle& handle, const Name& path, bool writable, int zarr_format,
                        std::string_view document) {
  return without_gil([&] {
    auto documents = std::make_shared<const NodeDocuments>(
        NodeDocuments{.zarr_format = zarr_format, .document = Json::parse(document)});
    if (may_hide_netcdf(*documents)) {
      documents = std::make_shared<const NodeDocuments>(
          find_node(*handle.store, path.text, 2).value_or(*documents));
    }
    return make_handle<Array>(NodeHandle({handle.store, path.text}, writable),
                              std::move(documents));
  });
}

// Passes chunks on, and counts the absent ones of each object.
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
    const std::lock_guard lock(mutex_);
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

  // The objects that had none of the chunks that the plan wants.
  std::vector<Shape> absent_objects(const Plan& plan) const {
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
  mutable std::mutex mutex_;
  mutable std::map<Shape, std::int64_t> counts_;
};

// A read that `is_hasty` is cancelled at the first poll for interrupts.
std::vector<Shape> read_noting_absent(const Array& array, nb::handle selection, int mode,
                                      nb::handle out, bool is_hasty) {
  const Key key(selection, mode);
  const Region::State region(array, key.selection());
  Output output(region.selection.shape, array.dtype(), out, false);
  std::vector<Shape> absent;
  without_gil([&] {
    std::optional<Interruptible> haste;
    if (is_hasty) haste.emplace([] { throw CancelledError("the read is slow"); });
    const trace::Span span(trace::Stage::kRead);
    at_array(*region.array, [&] {
      const PreparedRead prepared(region, output.view(), {.strings = output.strings()}, false);
      std::vector<BatchMember> members;
      prepared.add_to(members);
      for (const BatchMember& member : members) {
        const AbsenceTally tally(member.array.layout(), member.scatter);
        read(member.array, member.plan, tally, CacheUse::kRead);
        absent = tally.absent_objects(member.plan);
      }
      prepared.finish();
    });
  });
  output.finish();
  return absent;
}

// Keeps what `work` reads and writes away from the CPU pool.
nb::object on_this_thread(const nb::callable& work) {
  nb::object result;
  parallel_for(1, {.calling_thread_only = true},
               [&](std::int64_t, std::int64_t) { result = work(); });
  return result;
}

// Lets another thread stop what `work` reads and writes.
class Cancellation {
 public:
  nb::object run(const nb::callable& work) const {
    const CancellationScope scope(is_cancelled_);
    return work();
  }

  void cancel() { is_cancelled_ = true; }

 private:
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace

void bind_pipeline(nb::module_& module) {
  module.def("bind_array", &array_of_document);
  module.def("read_noting_absent", &read_noting_absent);
  module.def("count_fallback", [] { trace::count(trace::Counter::kFallbacks); });
  module.def("on_this_thread", &on_this_thread);
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init<>())
      .def("run", &Cancellation::run)
      .def("cancel", &Cancellation::cancel);
}

}  // namespace blazarr::python
