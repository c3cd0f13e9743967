#include "engine/read/scatter.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "engine/read/decode.h"
#include "engine/view/convert_piece.h"
#include "kernel/copy.h"
#include "os/memory.h"
#include "runtime/budget.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"

namespace blazarr {
namespace {

// How an uncompressed chunk is cut into requests: the size of a part that is read straight into
// place, the size of one that is read into scratch memory, and the gap that is cheaper to skip than
// to read.
struct PartSizes {
  std::uint64_t direct;
  std::uint64_t scratch;
  std::uint64_t skipped_gap;
};

// Bytes that are read on demand are copied out at once, so their scratch should fit the CPU's
// cache.
constexpr PartSizes kOnDemandParts = {4 * kMiB, 256 * kKiB, 16 * kKiB};

PartSizes part_sizes(const IoScheduler& io) {
  if (!io.fetches_ahead()) return kOnDemandParts;
  return {io.request_bytes() / 2, io.request_bytes() / 2, io.gap_bytes()};
}

// Whether the outermost axis is an unsorted list. Each part of such a piece would span as much of
// the chunk as the whole piece.
bool starts_unordered(const Piece& piece) {
  return !piece.is_contiguous() && piece.axes[0].is_listed() &&
         !std::ranges::is_sorted(std::span(piece.axes[0].chunk_offsets, piece.axes[0].count));
}

// Sorts the outermost axis by offset in the chunk. The result points into `lists`.
Piece in_chunk_order(Piece piece, std::vector<std::int64_t>& lists) {
  PieceAxis& outer = piece.axes[0];
  std::vector<std::pair<std::int64_t, std::int64_t>> pairs(outer.count);
  for (std::int64_t i = 0; i < outer.count; ++i) pairs[i] = {outer.in_chunk(i), outer.in_user(i)};
  std::ranges::sort(pairs);
  lists.resize(2 * pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i)
    std::tie(lists[i], lists[pairs.size() + i]) = pairs[i];
  outer.chunk_offsets = lists.data();
  outer.user_offsets = lists.data() + pairs.size();
  return piece;
}

std::int64_t parts_to_fetch(const Piece& piece, const PartSizes& sizes) {
  const std::uint64_t extent = piece.chunk_extent().size;
  if (extent <= sizes.skipped_gap) return 1;
  const std::int64_t most = piece.max_parts();
  if (!piece.is_contiguous()) {
    if (extent / most > piece.part(0, most).chunk_extent().size + sizes.skipped_gap) return most;
    if (starts_unordered(piece)) return 1;
  }
  const std::uint64_t part = piece.is_contiguous() ? sizes.direct : sizes.scratch;
  return std::min(static_cast<std::int64_t>(extent / part), most);
}

// While one thread decodes into fresh memory, another takes the page faults ahead of it.
void prefault_during(MutableByteSpan memory, FunctionRef<void()> decode) {
  std::atomic<bool> decoded = false;
  parallel_for(2, {}, [&](std::int64_t task, std::int64_t) {
    if (task == 0) {
      decode();
      decoded = true;
      return;
    }
    for (std::size_t at = kHugePage; at < memory.size() && !decoded; at += kHugePage) {
      checkpoint();
      populate_pages(memory.subspan(at, std::min(kHugePage, memory.size() - at)));
    }
  });
}

[[noreturn]] void refuse_zero_copy(std::string_view reason) {
  throw ArgumentError("zero_copy is not possible: " + std::string(reason));
}

}  // namespace

bool Scatter::fetches_in_place() const {
  return options_.zero_copy && array_.chain().is_uncompressed();
}

std::uint64_t Scatter::scratch_bytes(const CodecChain& chain, const Plan& plan) const {
  if (!chain.is_uncompressed()) return chain.scratch_bytes();
  const std::uint64_t chunk = chain.decoded_format().max_size;
  return std::min(chunk, plan.has_points() ? kOnDemandParts.direct : 2 * kOnDemandParts.scratch);
}

void Scatter::take_decoded(const Placement& placement, const std::byte* chunk) const {
  const Piece& piece = placement.piece;
  check_zero_copy(piece);
  if (chunk == nullptr) check_may_be_absent(options_.missing);
  copy(placement, piece, chunk);
  if (options_.strings != nullptr) keep_strings(piece, out_, *options_.strings);
}

void Scatter::take_encoded(const Placement& placement, const CodecChain& chain,
                           CodecInput& encoded) const {
  const Piece& piece = placement.piece;
  check_zero_copy(piece);
  trace::count(trace::Counter::kChunksDecoded);
  if (chain.is_uncompressed()) return read_uncompressed(chain, encoded, placement, piece);
  if (can_decode_in_place(piece) && piece.run >= std::int64_t{4 * kHugePage} &&
      has_idle_threads() && !chain.needs_calling_thread()) {
    return prefault_during({out_ + piece.user_offset, static_cast<std::size_t>(piece.run)},
                           [&] { decode(chain, encoded, placement, piece); });
  }
  decode(chain, encoded, placement, piece);
}

void Scatter::check_zero_copy(const Piece& piece) const {
  if (!options_.zero_copy || piece.is_contiguous()) return;
  refuse_zero_copy(
      "what is wanted of this chunk is not one run of bytes in both it and the output");
}

bool Scatter::can_decode_in_place(const Piece& piece) const {
  return piece.is_contiguous() && array_.converter() == nullptr;
}

void Scatter::copy(const Placement& placement, const Piece& piece, const std::byte* chunk) const {
  const trace::Span span(trace::Stage::kCopy);
  if (chunk != nullptr) trace::count(trace::Counter::kBytesCopied, piece.bytes());
  const ByteSpan fill = array_.fill().element();
  if (const Converter* converter = array_.converter()) {
    ChunkConverter(*converter, array_.layout(), &placement, chunk, fill, piece.skipped)
        .convert(piece, out_);
  } else if (chunk != nullptr) {
    copy_to_user(piece, chunk, out_);
  } else {
    fill_user(piece, fill, out_);
  }
}

void Scatter::read_uncompressed(const CodecChain& chain, CodecInput& encoded,
                                const Placement& placement, const Piece& piece) const {
  if (encoded.in_memory()) return decode(chain, encoded, placement, piece);
  const IoScheduler io = array_.io();
  PartSizes sizes = part_sizes(io);
  if (array_.converter() != nullptr) sizes.direct = sizes.scratch;
  const std::uint64_t extent = piece.chunk_extent().size;
  if (starts_unordered(piece) && extent > sizes.direct) {
    std::vector<std::int64_t> lists;
    return read_uncompressed(chain, encoded, placement, in_chunk_order(piece, lists));
  }
  const std::int64_t parts = parts_to_fetch(piece, sizes);
  if (parts < 2) {
    const Reservation transfer = Reservation::wait_for_transfer(io.fetches_ahead() ? extent : 0);
    return decode(chain, encoded, placement, piece);
  }
  io.for_each(
      parts,
      [&](std::int64_t i) { read_uncompressed(chain, encoded, placement, piece.part(i, parts)); },
      {.max_grain = 16});
}

void Scatter::decode(const CodecChain& chain, CodecInput& encoded, const Placement& placement,
                     Piece piece) const {
  const ByteRange wanted = piece.chunk_extent();
  std::byte* const destination = can_decode_in_place(piece) ? out_ + piece.user_offset : nullptr;
  ChainScratch scratch;
  const ByteSpan decoded = decode_range(chain, encoded, wanted, destination, scratch);
  if (decoded.data() != destination) {
    // Copying out of a store that is in memory is the read itself.
    if (options_.zero_copy && !chain.is_uncompressed()) {
      refuse_zero_copy(wanted.size < chain.decoded_format().max_size
                           ? "only part of this chunk is wanted, and its codecs decode more"
                           : "this chunk's codecs cannot decode into the output");
    }
    piece.skip(wanted.offset);
    copy(placement, piece, decoded.data());
  }
  if (options_.strings != nullptr) keep_strings(piece, out_, *options_.strings);
}

}  // namespace blazarr
