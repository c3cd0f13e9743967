#include "gpu/coding_choice.h"

#include <set>

#include "base/arithmetic.h"
#include "codec/structural_codecs.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// This number is not measured: bench/gpu.py finds the crossover. The authors of nvCOMP ask for
// hundreds of chunks to fill a GPU, but a GPU that is not full may still beat the CPU.
constexpr std::uint64_t kMinChunks = 64;
// A chunk takes about this multiple of its size from the budget, mostly as scratch memory for zstd.
constexpr std::uint64_t kWorkingMemory = 4;
// Below this size of chunk, the CPU is reported to be faster.
constexpr std::uint64_t kMinChunkSize = 256 * kKiB;

template <class Stage>
const Stage* take_stage(const CodecChain& chain, std::size_t& next) {
  if (next == chain.stage_count()) return nullptr;
  const auto* const stage = dynamic_cast<const Stage*>(&chain.codec(next));
  if (stage != nullptr) ++next;
  return stage;
}

// Returns nothing if the CPU is to do it all.
std::optional<SplitChain> split_chain(const CodecChain& chain, device::Direction direction,
                                      GpuDecode choice) {
  const std::uint64_t size = chain.decoded_format().max_size;
  SplitChain split;
  std::size_t next = 0;
  if (const auto* shuffle = take_stage<ByteShuffle>(chain, next))
    split.shuffle_width = shuffle->width();
  split.compressor = take_stage<DeviceCompressor>(chain, next);
  split.first_host_stage = next;
  while (take_stage<StoredChecksum>(chain, next) != nullptr) {
  }
  if (next < chain.stage_count() || size % split.shuffle_width != 0) return std::nullopt;

  if (split.compressor != nullptr) {
    split.format = split.compressor->device_format(direction, choice);
    if (!split.format) return std::nullopt;
    if (device::is_container(*split.format) && choice != GpuDecode::kNever) return split;
  } else if (split.shuffle_width == 1) {
    return std::nullopt;
  }
  if (choice != GpuDecode::kChecked) {
    return choice == GpuDecode::kAlways ? std::optional(split) : std::nullopt;
  }
  // Of nvCOMP's decoders, only that of LZ4 is defined for damaged input.
  const bool is_safe = direction == device::Direction::kEncode || split.first_host_stage < next ||
                       split.format.value_or(device::Format::kLz4) == device::Format::kLz4;
  return is_safe && size >= kMinChunkSize ? std::optional(split) : std::nullopt;
}

}  // namespace

void CodingChoice::count_read(std::span<const BatchMember* const> members) {
  const StoredArray& array = members[0]->array;
  const std::optional format = counted_format(array);
  if (!format) return;
  const Layout& layout = array.layout();
  std::set<Shape> seen;
  for (const BatchMember* member : members) {
    for (std::int64_t number = 0; number < member->plan.object_count(); ++number) {
      checkpoint();
      const Plan::Object object = member->plan.object(number);
      for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
        const Dims chunk = object.chunk(piece);
        if (members.size() > 1 && !seen.emplace(chunk.begin(), chunk.end()).second) continue;
        std::uint64_t size = layout.item_size;
        for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
          size *= layout.chunks[axis].edge(chunk[axis]);
        }
        ++counts_[{*format, size}];
      }
    }
  }
}

void CodingChoice::count_write(const StoredArray& array, const Plan& plan) {
  const std::optional format = counted_format(array);
  if (!format) return;
  const std::uint64_t size = array.chain().decoded_format().max_size;
  std::uint64_t& count = counts_[{*format, size}];
  Placement placement;
  for (std::int64_t number = 0; number < plan.object_count() && count < kMinChunks; ++number) {
    checkpoint();
    const Plan::Object object = plan.object(number);
    for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
      object.place(piece, placement);
      if (is_whole_chunk(array, object, piece, placement)) ++count;
    }
  }
}

std::optional<SplitChain> CodingChoice::split(const CodecChain& chain) const {
  const std::optional split = split_chain(chain, direction_, setting_);
  if (!split || !needs_many(*split)) return split;
  const std::uint64_t size = chain.decoded_format().max_size;
  const auto counted = counts_.find({*split->format, size});
  const bool has_many = counted != counts_.end() && counted->second >= kMinChunks;
  const bool many_fit = setting::gpu_memory() / kWorkingMemory / kMinChunks >= size;
  return has_many && many_fit ? split : std::nullopt;
}

std::optional<device::Format> CodingChoice::counted_format(const StoredArray& array) const {
  const DataType& dtype = array.metadata().dtype;
  if (dtype != dtype.with_byte_order(std::endian::native)) return std::nullopt;
  const std::optional split = split_chain(array.chain(), direction_, setting_);
  return split && needs_many(*split) ? split->format : std::nullopt;
}

// A shuffle alone is parallel within a chunk, and no CPU can code a container.
bool CodingChoice::needs_many(const SplitChain& split) const {
  return setting_ == GpuDecode::kChecked && split.format && !device::is_container(*split.format);
}

bool is_whole_chunk(const StoredArray& array, const Plan::Object& object, std::int64_t piece,
                    const Placement& placement) {
  std::optional<CodecChain> own;
  return std::cmp_equal(placement.piece.bytes(), array.chain().decoded_format().max_size) &&
         object.coverage(piece, placement) == Coverage::kWhole &&
         &array.chain(placement.shape, own) == &array.chain();
}

bool stores_chunks_as_they_are(const CodecChain& chain) {
  return chain.is_uncompressed() &&
         dynamic_cast<const BytesCodec&>(chain.codec(0)).changes_nothing();
}

}  // namespace blazarr
