// The sink of an ordinary read.
#pragma once

#include "blazarr/array.h"
#include "engine/read/chunk_sink.h"
#include "engine/stored_array.h"

namespace blazarr {

// Puts each piece into the user's memory, with as little decoding and copying as it takes.
class Scatter final : public ChunkSink {
 public:
  // `options.strings` is given exactly if the elements vary in size.
  Scatter(const StoredArray& array, std::byte* out, const ReadOptions& options,
          Gaps gaps = Gaps::kMayFetch)
      : array_(array), out_(out), options_(options), gaps_(gaps) {}

  std::byte* out() const { return out_; }
  const ReadOptions& options() const { return options_; }

  void take_decoded(const Placement& placement, const std::byte* chunk) const override;
  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override;
  bool fetches_in_place() const override;
  Gaps gaps() const override { return gaps_; }
  std::uint64_t scratch_bytes(const CodecChain& chain, const Plan& plan) const override;

 private:
  void check_zero_copy(const Piece& piece) const;
  // In these, `piece` is the placement's own, or a part of it.
  void read_uncompressed(const CodecChain& chain, CodecInput& encoded, const Placement& placement,
                         const Piece& piece) const;
  void decode(const CodecChain& chain, CodecInput& encoded, const Placement& placement,
              Piece piece) const;
  // `chunk` is null if it is absent.
  void copy(const Placement& placement, const Piece& piece, const std::byte* chunk) const;
  // Whether the piece's bytes in the chunk are also its bytes in the output.
  bool can_decode_in_place(const Piece& piece) const;

  const StoredArray& array_;
  std::byte* out_;
  ReadOptions options_;
  Gaps gaps_;
};

}  // namespace blazarr
