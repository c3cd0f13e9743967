// The `ObjectEdit` of an ordinary write.
#pragma once

#include "engine/write/chunk_builder.h"
#include "engine/write/write.h"

namespace blazarr {

// The pieces of a plan that fall in one object. A chunk's number is that of its piece.
class PlannedEdit : public ObjectEdit {
 public:
  PlannedEdit(const StoredArray& array, const Plan::Object& object, WriteSource values,
              const WriteOptions& options);
  virtual ~PlannedEdit() = default;

  std::vector<Target> targets() const override;
  Coverage coverage() const override {
    return options_.fields.empty() ? object_.coverage() : Coverage::kPart;
  }
  std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                 EncodeScratch& scratch) const override;

 protected:
  const Plan::Object& object() const { return object_; }

  // As `encode`, but takes the elements from `values`, laid out as the placement's piece says.
  std::optional<ByteSpan> build(const Placement& placement, Coverage covered,
                                const std::byte* values, OldChunk old,
                                EncodeScratch& scratch) const;

 private:
  const StoredArray& array_;
  const Plan::Object& object_;
  const std::byte* values_;
  const WriteOptions& options_;
  bool only_erases_;
};

}  // namespace blazarr
