// `PaddedReader`, which checks indices and records failures.
#include "base/handles.h"
#include "os/fork.h"
#include "padded/prefetcher.h"
#include "runtime/settings.h"

namespace blazarr {

class PaddedReader::State {
 public:
  State(std::shared_ptr<const ItemReader> reader, int prefetch)
      : items(std::move(reader)),
        prefetcher(items, prefetch),
        single_threaded(items->source().runs_user_code && prefetch == 0) {}

  // Only what a caller was given is recorded, so the record does not depend on prefetching.
  void record(std::int64_t index, std::exception_ptr failure) {
    if (!failure) return;
    const LeafLock lock(&failed_reads);
    std::swap(failed_reads[index], failure);
  }

  std::shared_ptr<const ItemReader> items;
  Prefetcher prefetcher;
  bool single_threaded;
  // A `LeafLock` on its address guards it.
  Failures failed_reads;
};

PaddedReader make_padded_reader(ItemSource source, ItemScan scan, const PaddedOptions& options) {
  return make_handle<PaddedReader>(
      std::make_shared<ItemReader>(std::move(source), std::move(scan), options), options.prefetch);
}

PaddedReader::PaddedReader(std::vector<PaddedInput> items, const PaddedOptions& options) {
  const ItemSource source = zarr_source(std::move(items), options.fields);
  *this = make_padded_reader(source, scan_items(source, options), options);
}

std::int64_t PaddedReader::count() const { return state_->items->source().count; }

const std::vector<Structure>& PaddedReader::out_structure() const {
  return state_->items->scan().fields;
}

std::uint64_t PaddedReader::total_nbytes() const { return state_->items->scan().total_bytes; }

PaddedItem PaddedReader::read(std::int64_t index) const {
  index = checked_index(index, count());
  PaddedItem item = state_->prefetcher.read(index);
  state_->record(index, item.outcome.failure);
  return item;
}

PaddedBatch PaddedReader::read_batch(std::span<const std::int64_t> indices) const {
  std::vector<std::int64_t> checked;
  checked.reserve(indices.size());
  for (const std::int64_t index : indices) checked.push_back(checked_index(index, count()));
  PaddedBatch batch =
      state_->items->read(checked, state_->single_threaded ? 0 : setting::threads() - 1);
  for (std::size_t i = 0; i < checked.size(); ++i) {
    state_->record(checked[i], batch.outcomes[i].failure);
  }
  return batch;
}

PaddedItem PaddedReader::read_filler() const { return state_->items->filler(); }

Failures PaddedReader::failures() const {
  const Failures& known = state_->items->scan().known_failures;
  const LeafLock lock(&state_->failed_reads);
  Failures all = state_->failed_reads;
  all.insert(known.begin(), known.end());
  return all;
}

void PaddedReader::reset_failures() const {
  state_->prefetcher.forget();
  Failures dropped;
  const LeafLock lock(&state_->failed_reads);
  dropped.swap(state_->failed_reads);
}

}  // namespace blazarr
