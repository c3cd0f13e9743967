#include "loader/order.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "loader/random.h"
#include "plan/box.h"

namespace blazarr::loader {
namespace {

constexpr std::uint64_t kCohortsInBuffer = 16;
// In stored order a cohort is only a unit of reading, and a small one comes sooner.
constexpr std::uint64_t kMostOrderedCohort = 16 * kMiB;

// Each random choice has a key of its own.
enum class Choice : std::uint8_t {
  kRotation,
  kStrata,
  kInStratum,
  kCropCount,
  kInTile,
  kInCohort,
  kInRound
};

std::uint64_t key_for(std::uint64_t epoch_key, Choice choice, std::uint64_t number = 0) {
  return mix(mix(epoch_key, static_cast<std::uint64_t>(choice)), number);
}

}  // namespace

RankShare::RankShare(const Dataset& dataset)
    : total_(dataset.sample_count), batch_size_(std::min(dataset.options.batch_size, total_ + 1)) {
  const std::int64_t ranks = dataset.options.world_size;
  if (dataset.options.drop_last) {
    batch_count_ = total_ / ranks / batch_size_;
    used_ = batch_count_ * batch_size_ * ranks;
  } else {
    batch_count_ = ceil_divide(ceil_divide(total_, ranks), batch_size_);
    used_ = std::max(total_, batch_count_ * ranks);
  }
  own_ = {share_of(used_, dataset.options.rank, ranks),
          share_of(used_, dataset.options.rank + 1, ranks)};
}

// A rank that has one sample fewer than others may need it for a last batch.
std::int64_t RankShare::start_of(std::int64_t batch) const {
  return std::min(batch * batch_size_, own_.end - own_.begin - (batch_count_ - batch));
}

auto RankShare::ranges(std::int64_t epoch) const -> std::vector<Range> {
  std::vector<Range> ranges;
  if (used_ == 0) return ranges;
  if (used_ < total_) {
    // What is dropped moves from the end towards the start, epoch by epoch.
    const std::int64_t dropped = total_ - used_;
    const std::int64_t gap =
        used_ - static_cast<std::int64_t>(static_cast<Wide>(epoch) * dropped % (used_ + 1));
    ranges = {{own_.begin, std::min(own_.end, gap)},
              {std::max(own_.begin, gap) + dropped, own_.end + dropped}};
  } else {
    // What is repeated comes from the start.
    const std::int64_t begin = own_.begin % total_;
    const std::int64_t end = begin + own_.end - own_.begin;
    ranges = {{begin, std::min(end, total_)}, {0, end - total_}};
  }
  std::erase_if(ranges, [](const Range& range) { return range.begin >= range.end; });
  return ranges;
}

CornerFinder::CornerFinder(const Tiling& tiling, std::int64_t epoch)
    : dataset_(tiling.dataset()), key_(mix(mix(0, dataset_.options.seed), epoch)) {}

Dims CornerFinder::corner(const TilePart& part, const Tile& tile, std::int64_t sample) const {
  const LoaderOptions& options = dataset_.options;
  std::int64_t number = part.first + sample;
  if (options.samples) {
    const std::int64_t corners = product(tile.corners);
    const std::int64_t drawn =
        below(corners, mix(key_for(key_, Choice::kInTile, part.tile), number));
    // In stored order, each crop is drawn from its own stretch of the corners.
    number =
        options.shuffle
            ? drawn
            : static_cast<std::int64_t>((static_cast<Wide>(number) * corners + drawn) / part.total);
  } else if (options.shuffle && part.count < part.total) {
    number = permuted(number, part.total, key_for(key_, Choice::kInTile, part.tile));
  }
  Dims corner = cell_position(number, tile.corners);
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    corner[axis] = (tile.first[axis] + corner[axis]) * dataset_.stride[axis];
  }
  return corner;
}

EpochOrder::EpochOrder(const Tiling& tiling, std::int64_t epoch)
    : tiling_(tiling),
      dataset_(tiling.dataset()),
      corners_(tiling, epoch),
      own_ranges_(RankShare(dataset_).ranges(epoch)),
      ranges_(own_ranges_.begin(), own_ranges_.end()) {
  if (tiling.fits_whole()) ranges_ = {{0, dataset_.sample_count}};
}

// The tiles are cut into as many stretches, the strata, as the buffer holds tiles. Each pass takes
// a random tile from every stratum. So even data that is sorted by label has all its labels in the
// buffer.
std::int64_t EpochOrder::tile_at(std::int64_t position) const {
  if (!dataset_.options.shuffle || tiling_.fits_whole()) return position;
  const std::uint64_t key = corners_.epoch_key();
  const std::int64_t tiles = tiling_.count();
  const std::int64_t strata = tiling_.tiles_in_room();
  const std::int64_t pass = position / strata;
  const bool is_full = pass < tiles / strata;
  const std::int64_t in_pass = is_full ? strata : tiles % strata;
  std::int64_t stratum = permuted(position % strata, in_pass, key_for(key, Choice::kStrata));
  // The last pass takes only from the strata that are one tile longer.
  if (!is_full)
    stratum = static_cast<std::int64_t>((static_cast<Wide>(stratum + 1) * strata - 1) / in_pass);
  const std::int64_t first = share_of(tiles, stratum, strata);
  const std::int64_t length = share_of(tiles, stratum + 1, strata) - first;
  const std::int64_t run = tiling_.has_matrix() ? kTilesInRun : 1;
  std::int64_t tile = first + pass;
  if (pass / run < length / run) {
    tile = first + pass % run +
           run * permuted(pass / run, length / run, key_for(key, Choice::kInStratum, stratum));
  }
  return (tile + below(tiles, key_for(key, Choice::kRotation))) % tiles;
}

// Each crop falls somewhere in its own stretch of the tiles' corners, laid end to end. So every
// corner is as likely as any other, and the crops before a tile are known without drawing them.
std::int64_t EpochOrder::samples_before(std::int64_t corners) const {
  if (!dataset_.options.samples) return corners;
  const Wide scaled = static_cast<Wide>(corners) * dataset_.sample_count;
  const auto crop = static_cast<std::int64_t>(scaled / dataset_.corner_count);
  const std::int64_t drawn =
      below(dataset_.corner_count, key_for(corners_.epoch_key(), Choice::kCropCount, crop));
  return crop + (drawn < static_cast<std::int64_t>(scaled % dataset_.corner_count) ? 1 : 0);
}

std::optional<TilePart> EpochOrder::next_part() {
  while (!ranges_.empty()) {
    checkpoint();
    RankShare::Range& range = ranges_.front();
    if (range.begin < samples_before(corners_before_)) position_ = corners_before_ = 0;
    const std::int64_t number = tile_at(position_);
    const std::int64_t corners = product(tiling_.tile(number).corners);
    const std::int64_t begin = samples_before(corners_before_);
    const std::int64_t end = samples_before(corners_before_ + corners);
    if (range.begin >= end) {
      ++position_;
      corners_before_ += corners;
      continue;
    }
    const TilePart part = {.tile = number,
                           .total = end - begin,
                           .first = range.begin - begin,
                           .count = std::min(end, range.end) - range.begin};
    range.begin += part.count;
    if (range.begin == range.end) ranges_.pop_front();
    return part;
  }
  return std::nullopt;
}

bool EpochOrder::add_cohort() {
  std::uint64_t most = tiling_.fits_whole() ? UINT64_MAX : tiling_.room() / kCohortsInBuffer;
  if (!dataset_.options.shuffle) most = std::min(most, kMostOrderedCohort);
  Cohort cohort = {.number = cohorts_made_};
  for (; next_part_ || (next_part_ = next_part()); next_part_.reset()) {
    const std::uint64_t bytes = tiling_.bytes(tiling_.tile(next_part_->tile), next_part_->count);
    if (!cohort.parts.empty() && cohort.bytes + bytes > most) break;
    cohort.bytes += bytes;
    cohort.ends.push_back((cohort.ends.empty() ? 0 : cohort.ends.back()) + next_part_->count);
    cohort.parts.push_back(*next_part_);
  }
  if (cohort.parts.empty()) return false;
  ++cohorts_made_;
  cohorts_.push_back({std::make_shared<const Cohort>(std::move(cohort))});
  return true;
}

std::shared_ptr<const Cohort> EpochOrder::cohort(std::size_t i) {
  while (i >= cohorts_.size()) {
    if (!add_cohort()) return nullptr;
  }
  return cohorts_[i].cohort;
}

void EpochOrder::add_share(std::size_t cohort, std::int64_t first, std::int64_t count) {
  if (count > 0) shares_.push_back({.cohort = cohort, .first = first, .end = round_size() + count});
}

void EpochOrder::next_round() {
  if (++round_ > 0) cohorts_.pop_front();
  shares_.clear();
  std::uint64_t bytes = cohort(0)->bytes;
  for (in_buffer_ = 1; dataset_.options.shuffle && cohort(in_buffer_); ++in_buffer_) {
    bytes += cohort(in_buffer_)->bytes;
    if (bytes > tiling_.room()) break;
  }
  if (tiling_.fits_whole()) {
    for (const auto& [begin, end] : own_ranges_) add_share(0, begin, end - begin);
    return;
  }
  const bool is_last = !cohort(in_buffer_);
  for (std::size_t i = 0; i < in_buffer_; ++i) {
    Waiting& waiting = cohorts_[i];
    const std::int64_t left = waiting.cohort->ends.back() - waiting.given;
    // A cohort stays for `i` more rounds. The first round also gives what rounds before it would
    // have.
    const auto rounds = static_cast<std::int64_t>(round_ == 0 ? in_buffer_ : i + 1);
    const std::int64_t kept = is_last ? 0 : share_of(left, static_cast<std::int64_t>(i), rounds);
    add_share(i, waiting.given, left - kept);
    waiting.given += left - kept;
  }
}

SamplePlace EpochOrder::place(std::int64_t position_in_round) const {
  const std::uint64_t key = corners_.epoch_key();
  const bool shuffles = dataset_.options.shuffle;
  const std::uint64_t rank_key = tiling_.fits_whole() ? key : mix(key, ~dataset_.options.rank);
  std::int64_t number = position_in_round;
  if (shuffles && in_buffer_ > 1)
    number = permuted(number, round_size(), key_for(rank_key, Choice::kInRound, round_));
  const auto share = std::ranges::upper_bound(shares_, number, {}, &Share::end);
  number += share->first - (share == shares_.begin() ? 0 : std::prev(share)->end);

  const Cohort& cohort = *cohorts_[share->cohort].cohort;
  if (shuffles)
    number =
        permuted(number, cohort.ends.back(), key_for(rank_key, Choice::kInCohort, cohort.number));
  const std::size_t part = std::ranges::upper_bound(cohort.ends, number) - cohort.ends.begin();
  return {.cohort = share->cohort,
          .part = part,
          .sample = number - (part == 0 ? 0 : cohort.ends[part - 1])};
}

}  // namespace blazarr::loader
