// The end of the read path, for a read into a device's memory.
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
  // The sink serves the plan of `joined`, or the plan of `first` if `joined` is null.
  DeviceSink(const BatchMember& first, const BatchSink* joined, device::Uploader& uploader,
             const CodingChoice& choice);

  void take_decoded(const Placement& placement, const std::byte* chunk) const override;
  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override;

 private:
  // Puts a piece into host memory.
  using Unpack = FunctionRef<void(const Scatter&, const Placement&)>;

  // Visits each member's piece of the chunk.
  void for_each_piece(const Placement& placement,
                      FunctionRef<void(const BatchMember&, const Piece&)> visit) const;
  // Tells the uploader that the chunk begins, and returns how many pieces it has.
  int begin(const Placement& placement) const;
  bool decode_on_device(const Placement& placement, const CodecChain& chain,
                        CodecInput& encoded) const;
  // Reads straight from a file to the device if it can, and returns any unread part of the piece.
  std::optional<Piece> read_directly(const Piece& piece, std::byte* out, const CodecChain& chain,
                                     const CodecInput& encoded) const;
  void upload_decoded(const Placement& placement, const std::byte* chunk) const;
  void upload(const Piece& piece, std::byte* out, Unpack unpack) const;

  const BatchMember& first_;
  const BatchSink* joined_;
  const StoredArray& array_;
  device::Uploader& uploader_;
  const CodingChoice& choice_;
  // To native byte order.
  ByteSwap swap_;
  std::vector<std::byte> fill_;
};

}  // namespace blazarr
