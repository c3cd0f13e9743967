// Whether the CPU or a GPU codes the chunks of one call.
#pragma once

#include <map>

#include "engine/read/batch.h"
#include "gpu/split_chain.h"

namespace blazarr {

// A GPU is slow at any one chunk, and gains only by coding many at once. So with
// `GpuDecode::kChecked`, a call counts its chunks first, and leaves a few to the CPU.
class DeviceChoice {
 public:
  DeviceChoice(device::Direction direction, GpuDecode setting)
      : direction_(direction), setting_(setting) {}

  // The members are all of one array. A chunk that several of them want counts once.
  void count_read(std::span<const BatchMember* const> members);
  // Only whole chunks count, since the CPU merges the others with what is stored.
  void count_write(const StoredArray& array, const Plan& plan);

  GpuDecode setting() const { return setting_; }
  // The GPU's part in a chain. Nothing if the CPU is to do it all. Thread-safe.
  std::optional<DeviceChain> split(const CodecChain& chain) const;

 private:
  // Nothing unless the number of the array's chunks has a say.
  std::optional<device::Format> counted_format(const StoredArray& array) const;
  bool needs_many(const DeviceChain& split) const;

  device::Direction direction_;
  GpuDecode setting_;
  // By format and decoded size: only chunks that agree in both are coded together.
  std::map<std::pair<device::Format, std::uint64_t>, std::uint64_t> counts_;
};

// Whether a piece is all of a chunk of the usual shape. It then names each element once, so the
// order in which they are moved does not matter.
bool is_whole_chunk(const StoredArray& array, const Plan::Object& object, std::int64_t piece,
                    const Placement& placement);

}  // namespace blazarr
