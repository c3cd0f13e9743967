#pragma once

#include "engine/read/batch.h"

namespace blazarr {

// Joins several plans of one array. Its own plan selects one element of each chunk that any of them
// wants, so the read path brings each chunk here once, and it is passed on to all who want it.
class BatchSink final : public ChunkSink {
 public:
  explicit BatchSink(std::span<const BatchMember* const> members);

  const Plan& plan() const { return plan_; }
  // Each member's piece of the chunk that `joined` is of.
  void for_each_piece(const Placement& joined,
                      FunctionRef<void(const BatchMember&, const Piece&)> visit) const;

  void take_decoded(const Placement& placement, const std::byte* chunk) const override;
  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override;
  std::uint64_t scratch_bytes(const CodecChain& chain, const Plan& plan) const override;

 private:
  // One piece of a member's plan.
  struct Use {
    const BatchMember* member;
    std::int64_t object;
    std::int64_t piece;
  };

  Plan join(std::span<const BatchMember* const> members);
  std::span<const Use> uses_of(const Placement& joined) const;
  static void for_each(std::span<const Use> uses,
                       FunctionRef<void(const BatchMember&, Placement&)> visit);

  // Chunk by chunk. `first_uses_` has where each chunk's begin, and then where the last one's end.
  std::vector<Use> uses_;
  std::vector<std::size_t> first_uses_;
  std::uint64_t scratch_bytes_;
  Plan plan_;
};

// What a thread needs for any of these members.
std::uint64_t most_scratch_bytes(std::span<const BatchMember* const> members);

}  // namespace blazarr
