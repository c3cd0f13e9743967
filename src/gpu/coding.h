// Decoding and encoding on a GPU.
#pragma once

#include "gpu/queue.h"

namespace blazarr::device {

// As `Backend::needs`, and also for containers.
std::optional<CodingNeeds> coding_needs(int device, Format format, Direction direction,
                                        std::size_t count, std::size_t chunk_size);

// Chunks of one format and decoded size, for which `coding_needs` has an answer.
class Coding {
 public:
  Coding(Format format, Direction direction, std::size_t chunk_size)
      : format_(format), direction_(direction), chunk_size_(chunk_size) {}

  // Both are on the device and aligned. The output has the capacity that is needed.
  void add(ByteSpan input, std::byte* output);
  void launch(Queue& queue);

  std::size_t count() const { return inputs_.size(); }
  // Once the queue has finished: the size of an output, or nothing if its chunk failed.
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
