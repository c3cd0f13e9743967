#pragma once

#include "padded/padder.h"
#include "padded/scan.h"

namespace blazarr {

// Reads items into padded buffers. Immutable, and shared with the reads in the background.
class PaddedItems {
 public:
  // Only the pads and the device are taken from `options`.
  PaddedItems(std::shared_ptr<const ItemSource> source, Survey survey,
              const PaddedOptions& options);

  const ItemSource& source() const { return *source_; }
  const Survey& survey() const { return survey_; }
  std::uint64_t padded_bytes() const;

  // Indices have been checked.
  PaddedItem read(std::int64_t index) const;
  PaddedBatch read(std::span<const std::int64_t> indices, int helpers) const;
  PaddedItem filler() const;

 private:
  // `rows` is empty for one item, and else the length of a batch.
  std::vector<PaddedField> allocate(const Shape& rows, int device) const;
  // Moves what was read on the host to where it is wanted.
  void deliver(std::span<PaddedField> fields) const;
  PaddedOutcome read_into(std::int64_t index, std::span<PaddedField> out, std::int64_t row) const;
  void load(std::int64_t index, std::span<PaddedField> out, std::int64_t row) const;
  void clear(std::span<PaddedField> out, std::int64_t row) const;
  MutableByteSpan row_of(std::span<PaddedField> out, std::size_t field, std::int64_t row) const;

  std::shared_ptr<const ItemSource> source_;
  Survey survey_;
  std::vector<Padder> padders_;
  int device_;
  // Where items are read and padded: on the device only from Zarr, and with constants.
  int working_device_;
};

// Starts work on a thread where `source` may be used.
auto starter_for(const ItemSource& source) -> Future (*)(std::function<void()>);

}  // namespace blazarr
