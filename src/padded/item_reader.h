// Reads items into padded buffers.
#pragma once

#include "padded/padder.h"
#include "padded/scan.h"

namespace blazarr {

// It is immutable, and shared with the reads in the background.
class ItemReader {
 public:
  // Only the pads and the device are taken from `options`.
  ItemReader(ItemSource source, ItemScan scan, const PaddedOptions& options);

  const ItemSource& source() const { return source_; }
  const ItemScan& scan() const { return scan_; }
  std::uint64_t padded_bytes() const;

  // The caller has checked the indices.
  PaddedItem read(std::int64_t index) const;
  PaddedBatch read(std::span<const std::int64_t> indices, int helpers) const;
  PaddedItem filler() const;

 private:
  // `rows` is empty for one item, and else the length of a batch.
  std::vector<PaddedField> allocate(const Shape& rows, int device) const;
  // Uploads the fields, if they were read on the host and are wanted on a device.
  void deliver(std::span<PaddedField> fields) const;
  PaddedOutcome read_into(std::int64_t index, std::span<PaddedField> out, std::int64_t row) const;
  void load(std::int64_t index, std::span<PaddedField> out, std::int64_t row) const;
  void clear(std::span<PaddedField> out, std::int64_t row) const;
  MutableByteSpan row_of(std::span<PaddedField> out, std::size_t field, std::int64_t row) const;

  ItemSource source_;
  ItemScan scan_;
  std::vector<Padder> padders_;
  int device_;
  // Where items are read and padded: the host, unless they are Zarr and all pads are constants.
  int working_device_;
};

// Makes a `PaddedReader` of any source of items (reader.cpp).
PaddedReader make_padded_reader(ItemSource source, ItemScan scan, const PaddedOptions& options);

// How to start a thread on which `source` may be used.
ThreadStarter thread_starter_for(const ItemSource& source);

}  // namespace blazarr
