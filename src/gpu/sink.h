#pragma once

#include "engine/read/batch_sink.h"
#include "gpu/coding_choice.h"
#include "gpu/uploader.h"
#include "kernel/byte_swap.h"

namespace blazarr {

// Puts pieces of one array into a device's memory. A chunk goes there still encoded if the GPU can
// decode it. Otherwise the CPU decodes it, and only the elements that are wanted are uploaded.
class DeviceSink final : public ChunkSink {
 public:
  // For the plan of `joined`, or if that is null, for that of `first`.
  DeviceSink(const BatchMember& first, const BatchSink* joined, device::Uploader& uploader,
             const DeviceChoice& choice);

  void take_decoded(const Placement& placement, const std::byte* chunk) const override;
  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override;

 private:
  // Puts a piece into host memory.
  using Unpack = FunctionRef<void(const Scatter&, const Placement&)>;

  // Each member's piece of the chunk.
  void for_each_piece(const Placement& placement,
                      FunctionRef<void(const BatchMember&, const Piece&)> visit) const;
  // Returns how many pieces there are.
  int begin(const Placement& placement) const;
  bool decode_on_device(const Placement& placement, const CodecChain& chain,
                        CodecInput& encoded) const;
  // Gives what is left of the piece, if anything.
  std::optional<Piece> read_directly(const Piece& piece, std::byte* out, const CodecChain& chain,
                                     const CodecInput& encoded) const;
  void upload_decoded(const Placement& placement, const std::byte* chunk) const;
  void upload(const Piece& piece, std::byte* out, Unpack unpack) const;

  const BatchMember& first_;
  const BatchSink* joined_;
  const StoredArray& array_;
  device::Uploader& uploader_;
  const DeviceChoice& choice_;
  // To native byte order.
  ByteSwap swap_;
  std::vector<std::byte> fill_;
};

}  // namespace blazarr
