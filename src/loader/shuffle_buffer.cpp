#include "loader/shuffle_buffer.h"

#include <utility>

#include "node/array_state.h"
#include "runtime/background.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr::loader {

ShuffleBuffer::ShuffleBuffer(const Tiling& tiling, std::int64_t epoch, std::int64_t skipped)
    : tiling_(tiling), order_(tiling, epoch), residents_(tiling), end_(skipped) {
  for (const Item& item : tiling.dataset().items) {
    for (const Field& field : item.fields) {
      const auto array = state_of(field.sparse ? field.sparse->values : field.array).stored();
      io_concurrency_ = std::max(io_concurrency_, array->io().requests_at_once());
      lacks_indexes_ = lacks_indexes_ || (array->is_sharded() && array->io().fetches_ahead());
    }
  }
}

ShuffleBuffer::~ShuffleBuffer() {
  for (const Load& load : loads_) {
    if (load.reading) load.reading->cancel();
  }
  for (const Load& load : loads_) {
    // So short a wait runs no checkpoint, which would throw.
    while (load.reading && !load.reading->wait_for(kCheckpointInterval)) {
    }
  }
}

std::int64_t ShuffleBuffer::take(std::int64_t most) {
  if (end_ >= order_.round_size()) {
    while (end_ >= order_.round_size()) {
      end_ -= order_.round_size();
      order_.next_round();
    }
    load_round();
  }
  begin_ = end_;
  end_ += std::min(most, order_.round_size() - begin_);
  return end_ - begin_;
}

void ShuffleBuffer::load_round() {
  while (!loads_.empty() && loads_.front().cohort != order_.cohort(0)) loads_.pop_front();
  const std::size_t needed = order_.cohorts_in_buffer();
  // What is read ahead comes out of the memory budget. A slow link needs many requests at once, and
  // a disk only enough to have the next round ready.
  const std::size_t most = needed + std::max(io_concurrency_, 2);
  std::uint64_t ahead = 0;
  for (std::size_t i = 0; i < most && order_.cohort(i); ++i) {
    if (i >= needed) ahead += order_.cohort(i)->bytes;
    if (ahead > setting::memory() / 2) break;
    if (i >= loads_.size()) start(order_.cohort(i));
    // Reads that began together would each fetch the same shards' indexes.
    if (std::exchange(lacks_indexes_, false)) loads_[i].reading.value().get();
  }
  for (std::size_t i = 0; i < needed; ++i) {
    loads_[i].reading.value().get();
    loads_[i].held.value().hand_over();
  }
}

std::vector<Handover> ShuffleBuffer::handovers_for(const Cohort& cohort) {
  std::vector<Handover> handovers;
  if (!tiling_.has_matrix()) return handovers;
  for (const TilePart& part : cohort.parts) {
    const auto before = overhangs_.extract(part.tile - 1);
    const bool follows = before && tiling_.tile(part.tile).first[0] > 0;
    overhangs_[part.tile] = std::make_shared<Overhangs>(tiling_.dataset().types.size());
    handovers.push_back({follows ? before.mapped() : nullptr, overhangs_[part.tile]});
    // The next tile of a run comes one pass later.
    recent_tiles_.push_back(part.tile);
    if (std::ssize(recent_tiles_) <= 2 * tiling_.tiles_in_room()) continue;
    overhangs_.erase(recent_tiles_.front());
    recent_tiles_.pop_front();
  }
  return handovers;
}

void ShuffleBuffer::start(std::shared_ptr<const Cohort> cohort) {
  Load& load = loads_.emplace_back();
  load.cohort = std::move(cohort);
  load.reading = run_in_background(
      [this, &load, handovers = handovers_for(*load.cohort)] {
        load.held.emplace(tiling_, *load.cohort, order_.corners(), residents_, handovers);
      },
      {.io_concurrency = io_concurrency_});
}

Sample ShuffleBuffer::sample(std::int64_t number) const {
  const SamplePlace place = order_.place(begin_ + number);
  const Load& load = loads_[place.cohort];
  const TilePart& part = load.cohort->parts[place.part];
  Sample sample = {.tile = tiling_.tile(part.tile),
                   .corner = {},
                   .held = &load.held.value(),
                   .part = place.part};
  sample.corner = order_.corners().corner(part, sample.tile, place.sample);
  if (tiling_.is_scattered(sample.tile, part.count)) sample.place = place.sample;
  return sample;
}

}  // namespace blazarr::loader
