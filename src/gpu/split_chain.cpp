#include "gpu/split_chain.h"

#include "base/arithmetic.h"
#include "codec/structural_codecs.h"

namespace blazarr {
namespace {

// Below this, the CPU is reported to be faster.
constexpr std::uint64_t kMinChunkSize = 256 * kKiB;

template <class Stage>
const Stage* take_stage(const CodecChain& chain, std::size_t& next) {
  if (next == chain.stage_count()) return nullptr;
  const auto* const stage = dynamic_cast<const Stage*>(&chain.codec(next));
  if (stage != nullptr) ++next;
  return stage;
}

}  // namespace

std::optional<SplitChain> SplitChain::of(const CodecChain& chain, device::Direction direction,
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

bool stores_chunks_as_they_are(const CodecChain& chain) {
  return chain.is_uncompressed() &&
         dynamic_cast<const BytesCodec&>(chain.codec(0)).changes_nothing();
}

}  // namespace blazarr
