#include "engine/read/batch_sink.h"

#include <algorithm>
#include <numeric>

#include "engine/read/decode.h"
#include "runtime/parallel.h"

namespace blazarr {

std::uint64_t most_scratch_bytes(std::span<const BatchMember* const> members) {
  std::uint64_t most = 0;
  for (const BatchMember* member : members) {
    most = std::max(most, member->scatter.scratch_bytes(member->array.chain(), member->plan));
  }
  return most;
}

BatchSink::BatchSink(std::span<const BatchMember* const> members)
    : scratch_bytes_(most_scratch_bytes(members)), plan_(join(members)) {}

Plan BatchSink::join(std::span<const BatchMember* const> members) {
  const trace::Span span(trace::Stage::kPlan);
  const Layout& layout = members[0]->array.layout();
  const std::size_t rank = layout.shape.size();
  std::vector<Use> uses;
  std::vector<std::int64_t> positions;
  for (const BatchMember* member : members) {
    for (std::int64_t number = 0; number < member->plan.object_count(); ++number) {
      checkpoint();
      const Plan::Object object = member->plan.object(number);
      for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
        const Dims chunk = object.chunk(piece);
        uses.push_back({member, number, piece});
        positions.insert(positions.end(), chunk.begin(), chunk.end());
      }
    }
  }

  const auto position = [&](std::size_t i) { return DimsView(positions).subspan(i * rank, rank); };
  std::vector<std::size_t> order(uses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::lexicographical_compare, position);

  std::vector<std::vector<std::int64_t>> corners(rank);
  uses_.reserve(uses.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    uses_.push_back(uses[order[i]]);
    if (i > 0 && std::ranges::equal(position(order[i]), position(order[i - 1]))) continue;
    first_uses_.push_back(i);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      corners[axis].push_back(layout.chunks[axis].start(position(order[i])[axis]));
    }
  }
  first_uses_.push_back(uses_.size());

  Selection points;
  for (const std::vector<std::int64_t>& along : corners)
    points.indices.emplace_back(Indices::of(along));
  const ResolvedSelection resolved = resolve(points, layout, {});
  // With a stride of one, a point's offset in the result is its chunk's number.
  return {layout, resolved, Shape(resolved.shape.size(), 1)};
}

auto BatchSink::uses_of(const Placement& joined) const -> std::span<const Use> {
  std::int64_t chunk = 0;
  joined.piece.for_each_run([&](std::int64_t, std::int64_t offset) { chunk = offset; });
  return {uses_.data() + first_uses_[chunk], uses_.data() + first_uses_[chunk + 1]};
}

void BatchSink::for_each(std::span<const Use> uses,
                         FunctionRef<void(const BatchMember&, Placement&)> visit) {
  Placement placement;
  for (const Use& use : uses) {
    checkpoint();
    use.member->plan.object(use.object).place(use.piece, placement);
    visit(*use.member, placement);
  }
}

void BatchSink::for_each_piece(const Placement& joined,
                               FunctionRef<void(const BatchMember&, const Piece&)> visit) const {
  for_each(uses_of(joined),
           [&](const BatchMember& member, Placement& own) { visit(member, own.piece); });
}

void BatchSink::take_decoded(const Placement& placement, const std::byte* chunk) const {
  for_each(uses_of(placement), [&](const BatchMember& member, Placement& own) {
    member.scatter.take_decoded(own, chunk);
  });
}

void BatchSink::take_encoded(const Placement& placement, const CodecChain& chain,
                             CodecInput& encoded) const {
  const std::span uses = uses_of(placement);
  // A large uncompressed chunk is not held whole: each member reads only its own bytes.
  if (uses.size() == 1 ||
      (chain.is_uncompressed() && chain.decoded_format().max_size > scratch_bytes_)) {
    return for_each(uses, [&](const BatchMember& member, Placement& own) {
      member.scatter.take_encoded(own, chain, encoded);
    });
  }
  std::uint64_t begin = UINT64_MAX;
  std::uint64_t end = 0;
  for_each(uses, [&](const BatchMember&, Placement& own) {
    const ByteRange extent = own.piece.chunk_extent();
    begin = std::min(begin, extent.offset);
    end = std::max(end, extent.end());
  });
  trace::count(trace::Counter::kChunksDecoded);
  ChainScratch scratch;
  const ByteSpan decoded =
      decode_range(chain, encoded, {.offset = begin, .size = end - begin}, nullptr, scratch);
  for_each(uses, [&](const BatchMember& member, Placement& own) {
    own.piece.skip(begin);
    member.scatter.take_decoded(own, decoded.data());
  });
}

std::uint64_t BatchSink::scratch_bytes(const CodecChain& /*chain*/, const Plan& /*plan*/) const {
  return scratch_bytes_;
}

}  // namespace blazarr
