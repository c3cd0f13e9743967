// Brings the values of a write from a device's memory to the host.
#pragma once

#include "engine/write/write.h"
#include "gpu/coding.h"
#include "gpu/coding_choice.h"
#include "runtime/buffer.h"

namespace blazarr {

// The values of a write, in a device's memory and in native byte order. Pieces come to the host in
// batches: as encoded chunks if the GPU can encode them, and otherwise as elements. Thread-safe.
class DeviceSource {
 public:
  struct PieceRef {
    const Plan::Object* object;
    std::int64_t piece;
  };

  struct Fetched {
    enum class Form : std::uint8_t {
      kElements,    // the piece's runs end to end, in the array's byte order
      kCompressed,  // the encoded chunk, before the stages that `finish` runs
      kLeftOut,     // the chunk holds only the fill value, and is not stored
    };

    Form form = Form::kElements;
    Buffer<std::byte> bytes = {};
  };

  DeviceSource(const StoredArray& array, const Plan& plan, WriteSource values,
               const WriteOptions& options);

  // How many pieces are best fetched at once.
  std::int64_t batch_size() const { return batch_size_; }
  std::vector<Fetched> fetch(std::span<const PieceRef> batch);
  ByteSpan finish(ByteSpan compressed, ChainScratch& scratch) const;

  // Has the GPU write an uncompressed chunk to the transaction's file. False if it wrote nothing.
  bool append_directly(const Plan::Object& object, Transaction& transaction) const;

 private:
  struct WholeChunk {
    const Piece* piece;
    Fetched* result;
  };

  std::optional<std::size_t> device_bytes(std::int64_t count) const;
  // If the GPU fails to encode a chunk, its result is left unchanged.
  void encode(std::span<const WholeChunk> chunks);
  void compress(device::Queue& queue, std::span<ByteSpan> chunks) const;
  void collect(device::Queue& queue, std::span<const WholeChunk> chunks,
               std::span<ByteSpan> outputs, ByteSpan is_stored, const std::byte* elements) const;
  void check_round_trip(ByteSpan compressed, ByteSpan chunk) const;

  const StoredArray& array_;
  WriteSource values_;
  bool omits_empty_;
  std::size_t chunk_size_;
  bool is_native_;
  std::optional<SplitChain> split_;
  std::int64_t batch_size_;
  device::BudgetShare budget_share_;
};

}  // namespace blazarr
