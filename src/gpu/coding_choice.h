// Chooses whether the CPU or a GPU encodes or decodes the chunks of one call.
#pragma once

#include <map>

#include "codec/chain.h"
#include "codec/device_stage.h"
#include "engine/read/batch.h"

namespace blazarr {

// A GPU runs a shuffle, a compressor or both, and the CPU runs any checksums that follow.
struct SplitChain {
  std::size_t shuffle_width = 1;
  // Either both of these are set, or neither is.
  const DeviceCompressor* compressor = nullptr;
  std::optional<device::Format> format = {};
  std::size_t first_host_stage = 0;
};

// A GPU is slow on a single chunk, and gains only by coding many at once. So with
// `GpuDecode::kChecked`, a call counts its chunks first, and uses the CPU if they are few.
class CodingChoice {
 public:
  CodingChoice(device::Direction direction, GpuDecode setting)
      : direction_(direction), setting_(setting) {}

  // The members are all of one array. A chunk that several of them want counts once.
  void count_read(std::span<const BatchMember* const> members);
  // Only whole chunks count, since the CPU merges the others with what is stored.
  void count_write(const StoredArray& array, const Plan& plan);

  GpuDecode setting() const { return setting_; }
  // The GPU's part in a chain. Nothing if the CPU is to do it all. Thread-safe.
  std::optional<SplitChain> split(const CodecChain& chain) const;

 private:
  // The array's format on a GPU. Nothing if the choice does not depend on the number of chunks.
  std::optional<device::Format> counted_format(const StoredArray& array) const;
  bool needs_many(const SplitChain& split) const;

  device::Direction direction_;
  GpuDecode setting_;
  // By format and decoded size: only chunks that agree in both are coded together.
  std::map<std::pair<device::Format, std::uint64_t>, std::uint64_t> counts_;
};

// Whether a piece is a whole chunk of the usual shape. Such a piece names each element once, so the
// elements may be moved in any order.
bool is_whole_chunk(const StoredArray& array, const Plan::Object& object, std::int64_t piece,
                    const Placement& placement);

// Whether a stored chunk is the decoded one, byte for byte.
bool stores_chunks_as_they_are(const CodecChain& chain);

}  // namespace blazarr
