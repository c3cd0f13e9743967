// Points are grouped by chunk with a stable counting sort, on all cores. They are located twice,
// once to count them and once to place them, so that only one word is kept for each.
#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "plan/listed_factor.h"
#include "plan/point_locator.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// Points are located in blocks of this many, which stay in the first-level cache between axes.
constexpr std::int64_t kBlock = 512;
constexpr std::int64_t kLeastPointsPerThread = 8192;

[[noreturn]] void throw_changed() {
  throw IndexError("an index array changed while it was in use");
}

// Calls `visit(first, chunks, offsets)` for each block of the points in [begin, end).
template <class Visit>
void locate_blocks(const PointLocator& locator, std::int64_t begin, std::int64_t end, Visit visit) {
  std::array<std::int64_t, kBlock> chunks = {};
  std::array<std::int64_t, kBlock> offsets = {};
  for (std::int64_t first = begin; first < end; first += kBlock) {
    checkpoint();
    const auto size = static_cast<std::size_t>(std::min(kBlock, end - first));
    locator.locate(first, {chunks.data(), size}, {offsets.data(), size});
    visit(first, std::span(chunks).first(size), offsets.data());
  }
}

// The buckets of the sort. Each chunk has one, unless the grid is much larger than the set of
// points: then only the touched chunks do.
class Buckets {
 public:
  explicit Buckets(const PointLocator& locator) : count_(locator.chunk_count()) {
    if (count_ / 16 <= locator.point_count()) return;
    locate_blocks(locator, 0, locator.point_count(), [&](std::int64_t, auto chunks, auto*) {
      for (const std::int64_t chunk : chunks) {
        if (bucket_of_.try_emplace(chunk, std::ssize(chunks_)).second) chunks_.push_back(chunk);
      }
    });
    count_ = std::ssize(chunks_);
  }

  std::int64_t count() const { return count_; }
  std::int64_t chunk_of(std::int64_t bucket) const {
    return chunks_.empty() ? bucket : chunks_[bucket];
  }

  void replace_chunks(std::span<std::int64_t> chunks) const {
    if (chunks_.empty()) return;
    for (std::int64_t& chunk : chunks) {
      const auto found = bucket_of_.find(chunk);
      if (found == bucket_of_.end()) throw_changed();
      chunk = found->second;
    }
  }

 private:
  std::int64_t count_;
  std::unordered_map<std::int64_t, std::int64_t> bucket_of_;
  std::vector<std::int64_t> chunks_;
};

// Where one batch of points puts those that fall in one bucket. During the counting pass, `end` is
// their count.
struct OutputRange {
  std::int64_t next = 0;
  std::int64_t end = 0;
};

std::vector<std::size_t> axes_of(const PointSet& points) {
  std::vector<std::size_t> axes;
  axes.reserve(points.coordinates.size());
  for (const Coordinates& along : points.coordinates) axes.push_back(along.axis);
  return axes;
}

class PointFactor final : public ListedFactor {
 public:
  PointFactor(const Layout& layout, const PointSet& points, DimsView result_shape,
              DimsView user_strides)
      : ListedFactor(layout, axes_of(points)),
        user_offsets_(FlatSequence::of_offsets(along_set(points, result_shape),
                                               along_set(points, user_strides))),
        offset_bits_(std::bit_width(product(max_edges(layout.chunks)) * layout.item_size - 1)) {
    const PointLocator locator(layout, points, result_shape);
    if (offset_bits_ + std::bit_width<std::uint64_t>(locator.point_count()) > 64) {
      throw LimitError("there are too many points for chunks this large");
    }
    sort_by_chunk(locator);
  }

  void add_to_piece(std::int64_t number, Placement& placement) const override {
    const Cell& cell = cell_at(number);
    const std::span lists = placement.lists.emplace_back(2 * cell.count).span();
    const std::span in_chunk = lists.first(cell.count);
    std::int64_t* const in_user = lists.data() + cell.count;
    const FlatSequence::View users = user_offsets_.view();
    const std::uint64_t* const words = &sorted_[cell.first];
    const unsigned bits = offset_bits_;
    for (std::size_t i = 0; i < in_chunk.size(); ++i) {
      in_chunk[i] = static_cast<std::int64_t>(offset_in(words[i], bits));
      in_user[i] = users[static_cast<std::int64_t>(words[i] >> bits)];
    }
    if (!std::ranges::equal(placement.strides, layout().strides)) restride(in_chunk, placement);
    add_lists(cell, in_chunk.data(), in_user, placement);
  }

 private:
  static std::uint64_t offset_in(std::uint64_t word, unsigned bits) {
    return word & ((std::uint64_t{1} << bits) - 1);
  }

  void sort_by_chunk(const PointLocator& locator) {
    const Buckets buckets(locator);
    const std::int64_t count = locator.point_count();
    const std::int64_t batches =
        std::clamp<std::int64_t>(count / std::max(kLeastPointsPerThread, 4 * buckets.count()), 1,
                                 2 * std::int64_t{setting::threads()});
    const std::int64_t length = ceil_divide(count, batches);
    std::vector<std::vector<OutputRange>> rows(batches);
    const auto for_each_point = [&](const auto& work) {
      parallel_for(batches, {}, [&](std::int64_t batch, std::int64_t) {
        rows[batch].resize(buckets.count());
        locate_blocks(locator, batch * length, std::min(count, (batch + 1) * length),
                      [&buckets, work, row = rows[batch].data()](std::int64_t point, auto chunks,
                                                                 auto* offset) {
                        buckets.replace_chunks(chunks);
                        for (const std::int64_t bucket : chunks)
                          work(point++, *offset++, row[bucket]);
                      });
      });
    };
    for_each_point([](std::int64_t, std::int64_t, OutputRange& range) { ++range.end; });
    list_cells(buckets, rows);
    sorted_ = Buffer<std::uint64_t>(count);
    for_each_point([sorted = sorted_.data(), bits = offset_bits_](
                       std::uint64_t point, std::uint64_t offset, OutputRange& range) {
      if (range.next == range.end) throw_changed();
      sorted[range.next++] = point << bits | offset;
    });
  }

  void list_cells(const Buckets& buckets, std::vector<std::vector<OutputRange>>& rows) {
    std::vector<Cell> cells;
    std::int64_t next = 0;
    for (std::int64_t bucket = 0; bucket < buckets.count(); ++bucket) {
      const std::int64_t first = next;
      for (auto& row : rows) {
        row[bucket] = {.next = next, .end = next + row[bucket].end};
        next = row[bucket].end;
      }
      if (next == first) continue;
      cells.push_back({.chunk = buckets.chunk_of(bucket), .count = next - first, .first = first});
    }
    set_cells(std::move(cells));
  }

  // Offsets were computed for the largest chunk, and a smaller one has other strides.
  void restride(std::span<std::int64_t> offsets, const Placement& placement) const {
    for (std::int64_t& offset : offsets) {
      const std::int64_t in_largest = std::exchange(offset, 0);
      for (const std::size_t axis : axes()) {
        offset += in_largest / layout().strides[axis] % layout().chunks[axis].max_edge() *
                  placement.strides[axis];
      }
    }
  }

  std::int64_t distinct(const Cell& cell) const override {
    std::vector<std::uint64_t> offsets(&sorted_[cell.first], &sorted_[cell.first] + cell.count);
    for (std::uint64_t& word : offsets) word = offset_in(word, offset_bits_);
    if (!std::ranges::is_sorted(offsets)) std::ranges::sort(offsets);
    return std::unique(offsets.begin(), offsets.end()) - offsets.begin();
  }

  FlatSequence user_offsets_;
  unsigned offset_bits_;
  // One word for each point: its number in the high bits, and its offset in its chunk in the low
  // `offset_bits_`.
  Buffer<std::uint64_t> sorted_;
};

}  // namespace

std::unique_ptr<Factor> make_point_factor(const Layout& layout, const PointSet& points,
                                          DimsView result_shape, DimsView user_strides) {
  return std::make_unique<PointFactor>(layout, points, result_shape, user_strides);
}

}  // namespace blazarr
