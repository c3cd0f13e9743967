#pragma once

#include "engine/write/write.h"
#include "gpu/coding.h"
#include "gpu/split_chain.h"
#include "runtime/buffer.h"

namespace blazarr {

// The values of a write, in a device's memory and in native byte order. They come to the host a
// wave of pieces at a time: as encoded chunks if the GPU can make those, and else as elements.
// Thread-safe.
class DeviceSource {
 public:
  struct Wanted {
    const Plan::Object* object;
    std::int64_t piece;
  };

  struct Fetched {
    enum class Form : std::uint8_t {
      kElements,    // the piece's runs end to end, in the array's byte order
      kCompressed,  // the chunk, but for the stages that `finish` runs
      kLeftOut,
    };

    Form form = Form::kElements;
    Buffer<std::byte> bytes = {};
  };

  DeviceSource(const StoredArray& array, const Plan& plan, WriteSource values,
               const WriteOptions& options);

  // How many pieces are best fetched at once.
  std::int64_t wave_size() const { return wave_size_; }
  std::vector<Fetched> fetch(std::span<const Wanted> wave);
  ByteSpan finish(ByteSpan compressed, ChainScratch& scratch) const;

  // Has the GPU write a plain chunk into the transaction's file. False if it has written nothing.
  bool append_directly(const Plan::Object& object, Transaction& transaction) const;

 private:
  struct Whole {
    const Piece* piece;
    Fetched* result;
  };

  std::optional<std::size_t> device_bytes(std::int64_t count) const;
  // A result that is left as it was is of a chunk that the GPU failed to encode.
  void encode(std::span<const Whole> chunks);
  void compress(device::Queue& queue, std::span<ByteSpan> chunks) const;
  void collect(device::Queue& queue, std::span<const Whole> chunks, std::span<ByteSpan> outputs,
               ByteSpan is_stored, const std::byte* elements) const;
  void check_round_trip(ByteSpan compressed, ByteSpan chunk) const;

  const StoredArray& array_;
  WriteSource values_;
  bool omits_empty_;
  std::size_t chunk_size_;
  bool is_native_;
  std::optional<DeviceChain> split_;
  std::int64_t wave_size_;
  device::Allowance allowance_;
};

}  // namespace blazarr
