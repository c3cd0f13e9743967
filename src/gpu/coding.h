// Decoding and encoding on a GPU.
#pragma once

#include "gpu/queue.h"

namespace blazarr::device {

// As `Backend::needs`, and also for containers.
std::optional<CodingNeeds> coding_needs(int device, Format format, Direction direction,
                                        std::size_t count, std::size_t chunk_size);

// Encodes or decodes chunks of one format and decoded size, which `coding_needs` must support.
class BatchCoder {
 public:
  BatchCoder(Format format, Direction direction, std::size_t chunk_size)
      : format_(format), direction_(direction), chunk_size_(chunk_size) {}

  // Both buffers are on the device and aligned. `output` has the capacity from `coding_needs`.
  void add(ByteSpan input, std::byte* output);
  void launch(Queue& queue);

  std::size_t count() const { return inputs_.size(); }
  // The size of an output, or nothing if its chunk failed. Call this once the queue has finished.
  std::optional<std::size_t> result(std::size_t i) const;

 private:
  void code_containers(Stream& stream);

  Format format_;
  Direction direction_;
  std::size_t chunk_size_;
  std::size_t capacity_ = 0;
  std::vector<ByteSpan> inputs_;
  std::vector<std::byte*> outputs_;
  std::vector<std::optional<std::size_t>> containers_;
  // In pinned memory: the sizes, and then the statuses.
  ByteSpan results_;
};

}  // namespace blazarr::device
