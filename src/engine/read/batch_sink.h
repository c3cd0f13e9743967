// The sink that lets several selections of one array share each decoded chunk.
#pragma once

#include "engine/read/batch.h"

namespace blazarr {

// Joins the members' plans. The joined plan selects one element of each chunk that any member
// wants, so the read path brings each chunk here once, and the sink passes it on to those members.
class BatchSink final : public ChunkSink {
 public:
  explicit BatchSink(std::span<const BatchMember* const> members);

  const Plan& plan() const { return plan_; }
  // Visits each member's piece of the chunk that `joined` lies in.
  void for_each_piece(const Placement& joined,
                      FunctionRef<void(const BatchMember&, const Piece&)> visit) const;

  void take_decoded(const Placement& placement, const std::byte* chunk) const override;
  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override;
  Gaps gaps() const override { return uses_.front().member->scatter.gaps(); }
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

  // The uses, sorted by chunk. Those of chunk `i` run from `first_uses_[i]` to `first_uses_[i +
  // 1]`.
  std::vector<Use> uses_;
  std::vector<std::size_t> first_uses_;
  std::uint64_t scratch_bytes_;
  Plan plan_;
};

// The most scratch memory that a thread needs for any of these members.
std::uint64_t most_scratch_bytes(std::span<const BatchMember* const> members);

}  // namespace blazarr
