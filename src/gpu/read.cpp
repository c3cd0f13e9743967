// A read into a device's memory: the engine's own read path, with a `DeviceSink` at its end.
#include <cstring>
#include <numeric>

#include "engine/device.h"
#include "engine/read/batch_sink.h"
#include "engine/read/decode.h"
#include "engine/view/convert_piece.h"
#include "gpu/coding_choice.h"
#include "gpu/transfer.h"
#include "gpu/uploader.h"
#include "kernel/byte_swap.h"
#include "runtime/settings.h"
#include "store/snapshot_input.h"

namespace blazarr::device {
namespace {

// Puts pieces of one array into a device's memory. A chunk goes there still encoded if the GPU can
// decode it. Otherwise the CPU decodes it, and only the elements that are wanted are uploaded.
class DeviceSink final : public ChunkSink {
 public:
  // The sink serves the plan of `joined`, or the plan of `first` if `joined` is null.
  DeviceSink(const BatchMember& first, const BatchSink* joined, Uploader& uploader,
             const CodingChoice& choice)
      : first_(first),
        joined_(joined),
        array_(first.array),
        uploader_(uploader),
        choice_(choice),
        swap_(array_.metadata().dtype,
              array_.metadata().dtype.with_byte_order(std::endian::native)),
        fill_(array_.fill().element().size()) {
    swap_.apply(array_.fill().element(), fill_.data());
  }

  void take_decoded(const Placement& placement, const std::byte* chunk) const override {
    begin(placement);
    if (chunk != nullptr) return upload_decoded(placement, chunk);
    for_each_piece(placement, [&](const BatchMember& member, const Piece& piece) {
      check_may_be_absent(member.scatter.options().missing);
      if (member.array.converter() != nullptr)
        return upload_converted(member, placement, piece, nullptr);
      Upload fill = {.fill = fill_};
      fill.deliver(piece, Side::kPacked, member.scatter.out());
      uploader_.add(std::move(fill), 0, [](MutableByteSpan none) { return none; });
    });
  }

  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override {
    const bool is_shared = begin(placement) > 1;
    bool converts = false;
    for_each_piece(placement, [&](const BatchMember& member, const Piece&) {
      converts |= member.array.converter() != nullptr;
    });
    if (!converts && decode_on_device(placement, chain, encoded)) return;
    // Unless the chunk is uncompressed, each part of a split piece would decode it again.
    bool is_split = false;
    for_each_piece(placement, [&](const BatchMember&, const Piece& piece) {
      is_split |= piece.bytes() + table_bytes(piece) > staging_bytes();
    });
    const bool is_large = chain.decoded_format().max_size > staging_bytes();
    if (converts || (chain.is_uncompressed() ? is_shared && !is_large : is_shared || is_split)) {
      ChainScratch scratch;
      return upload_decoded(placement, decode_whole(chain, encoded, scratch).data());
    }
    for_each_piece(placement, [&](const BatchMember& member, const Piece& piece) {
      const std::optional<Piece> rest = read_directly(piece, member.scatter.out(), chain, encoded);
      if (!rest) return;
      upload(member, *rest, [&](const Scatter& scatter, const Placement& packed) {
        scatter.take_encoded(packed, chain, encoded);
      });
    });
  }

 private:
  // Puts a piece into host memory.
  using Unpack = FunctionRef<void(const Scatter&, const Placement&)>;

  // Visits each member's piece of the chunk.
  void for_each_piece(const Placement& placement,
                      FunctionRef<void(const BatchMember&, const Piece&)> visit) const {
    if (joined_ != nullptr) return joined_->for_each_piece(placement, visit);
    visit(first_, placement.piece);
  }

  // Tells the uploader that the chunk begins, and returns how many pieces it has.
  int begin(const Placement& placement) const {
    int count = 0;
    for_each_piece(placement, [&](const BatchMember& member, const Piece& piece) {
      if (count++ > 0) return;
      std::int64_t first = piece.user_offset;
      for (const PieceAxis& axis : piece.axes) first += axis.in_user(0);
      uploader_.begin_piece(member.scatter.out() + first);
    });
    return count;
  }

  bool decode_on_device(const Placement& placement, const CodecChain& chain,
                        CodecInput& encoded) const {
    const std::optional split = choice_.split(chain);
    const std::size_t size = chain.decoded_format().max_size;
    if (!split || !swap_.changes_nothing() || encoded.size() > staging_bytes()) return false;
    Upload chunk = {
        .format = split->format, .shuffle_width = split->shuffle_width, .chunk_size = size};
    if (split->format) {
      const auto needs =
          coding_needs(uploader_.device(), *split->format, Direction::kDecode, 1, size);
      if (!needs) return false;
      chunk.scratch = needs->scratch;
    }
    for_each_piece(placement, [&](const BatchMember& member, const Piece& piece) {
      chunk.deliver(piece, Side::kChunk, member.scatter.out());
    });
    if (chunk.device_bytes(encoded.size()) > batch_bytes()) return false;

    const auto stage = [&](MutableByteSpan buffer) -> std::optional<ByteSpan> {
      MemoryInput stored(encoded.fetch(0, buffer));
      ChainScratch scratch;
      std::optional input = chain.decode_down_to(split->first_host_stage, stored, scratch);
      if (split->format) input = split->compressor->device_input(*input, size, choice_.setting());
      if (!input || input->empty() || (!split->format && input->size() != size))
        return std::nullopt;
      if (input->data() != buffer.data()) std::memmove(buffer.data(), input->data(), input->size());
      return buffer.first(input->size());
    };
    if (!uploader_.add(std::move(chunk), encoded.size(), stage)) return false;
    trace::count(trace::Counter::kChunksDecoded);
    trace::count(trace::Counter::kBytesDecoded, size);
    return true;
  }

  // Reads straight from a file to the device if it can, and returns any unread part of the piece.
  std::optional<Piece> read_directly(const Piece& piece, std::byte* out, const CodecChain& chain,
                                     const CodecInput& encoded) const {
    if (!piece.is_contiguous() || !swap_.changes_nothing() || !stores_chunks_as_they_are(chain) ||
        encoded.size() != chain.decoded_format().max_size) {
      return piece;
    }
    const auto* const stored = dynamic_cast<const SnapshotInput*>(&encoded);
    const std::optional file = stored != nullptr ? stored->place_in_file() : std::nullopt;
    if (!file) return piece;
    const std::int64_t unit = std::lcm<std::int64_t>(kDirectAlignment, piece.item_size);
    const std::int64_t size = piece.run / unit * unit;
    const trace::Span span(trace::Stage::kFetch);
    if (!transfer_directly(uploader_.device(), {.descriptor = file->descriptor,
                                                .offset = file->offset + piece.chunk_offset,
                                                .memory = out + piece.user_offset,
                                                .size = static_cast<std::size_t>(size)})) {
      return piece;
    }
    trace::count(trace::Counter::kRequests);
    trace::count(trace::Counter::kBytesRead, size);
    Piece rest = piece;
    rest.chunk_offset += size;
    rest.user_offset += size;
    rest.run -= size;
    return rest.run > 0 ? std::optional(rest) : std::nullopt;
  }

  void upload_decoded(const Placement& placement, const std::byte* chunk) const {
    for_each_piece(placement, [&](const BatchMember& member, const Piece& piece) {
      if (member.array.converter() != nullptr)
        return upload_converted(member, placement, piece, chunk);
      upload(member, piece, [&](const Scatter& scatter, const Placement& packed) {
        scatter.take_decoded(packed, chunk);
      });
    });
  }

  // A view's values are converted on the way, as they are put into the memory that is uploaded.
  void upload_converted(const BatchMember& member, const Placement& placement, const Piece& piece,
                        const std::byte* chunk) const {
    const DataType& dtype = member.array.dtype();
    const ByteSwap swap(dtype, dtype.with_byte_order(std::endian::native));
    const ChunkConverter converter(*member.array.converter(), array_.layout(), &placement, chunk,
                                   array_.fill().element());
    for_each_part(with_item_size(piece, dtype.size()), staging_bytes(), [&](const Piece& part) {
      Upload elements;
      elements.deliver(with_long_runs(part), Side::kPacked, member.scatter.out());
      std::vector<std::vector<std::int64_t>> lists;
      const Piece packed = with_packed_user(part, lists);
      uploader_.add(std::move(elements), part.bytes(), [&](MutableByteSpan buffer) {
        converter.convert(packed, buffer.data());
        if (!swap.changes_nothing()) swap.apply(buffer, buffer.data());
        return buffer;
      });
    });
  }

  // For a copy from packed elements, in which only the user's side can break a run.
  static Piece with_long_runs(Piece piece) {
    while (!piece.axes.empty() && !piece.axes.back().is_listed() &&
           piece.axes.back().user_stride == piece.run) {
      piece.run *= piece.axes.back().count;
      piece.axes.pop_back();
    }
    return piece;
  }

  void upload(const BatchMember& member, const Piece& piece, Unpack unpack) const {
    for_each_part(piece, staging_bytes(), [&](const Piece& part) {
      Upload elements;
      elements.deliver(part, Side::kPacked, member.scatter.out());
      std::vector<std::vector<std::int64_t>> lists;
      Placement packed;
      packed.piece = with_packed_user(part, lists);
      uploader_.add(std::move(elements), part.bytes(), [&](MutableByteSpan buffer) {
        unpack(Scatter(member.array, buffer.data(), {}), packed);
        if (!swap_.changes_nothing()) swap_.apply(buffer, buffer.data());
        return buffer;
      });
    });
  }

  const BatchMember& first_;
  const BatchSink* joined_;
  const StoredArray& array_;
  Uploader& uploader_;
  const CodingChoice& choice_;
  // To native byte order.
  ByteSwap swap_;
  std::vector<std::byte> fill_;
};

void read_with(GpuDecode decode, int device, std::span<Members> arrays) {
  CodingChoice choice(Direction::kDecode, decode);
  for (const Members& members : arrays) {
    // Chunks that go through a cache are decoded on the CPU.
    if (!members[0]->array.cache() || !have_one_cache(members)) choice.count_read(members);
  }
  Uploader uploader(device);
  const auto with_device_sink = [&](const BatchMember& first, const BatchSink* joined,
                                    FunctionRef<void(const ChunkSink&)> read) {
    read(DeviceSink(first, joined, uploader, choice));
  };
  const WithSink with_sink = with_device_sink;
  read_all(arrays, &with_sink);
  uploader.finish();
}

}  // namespace

void read_arrays(int device, std::span<Members> arrays) {
  try {
    read_with(setting::gpu_decode(), device, arrays);
  } catch (const GpuRefusal&) {
    // The CPU either decodes the refused chunk, or names it and says what is wrong with it.
    trace::count(trace::Counter::kGpuRefusals);
    read_with(GpuDecode::kNever, device, arrays);
  }
}

}  // namespace blazarr::device
