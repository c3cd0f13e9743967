#include "gpu/coding.h"

#include "base/bytes.h"
#include "gpu/library.h"

namespace blazarr::device {

std::optional<CodingNeeds> coding_needs(int device, Format format, Direction direction,
                                        std::size_t count, std::size_t chunk_size) {
  if (!is_container(format)) return backend().needs(device, format, direction, count, chunk_size);
  if (direction == Direction::kDecode) return CodingNeeds{.capacity = chunk_size};
  return CodingNeeds{.capacity = Queue(device).stream().container_capacity(format, chunk_size)};
}

void BatchCoder::add(ByteSpan input, std::byte* output) {
  inputs_.push_back(input);
  outputs_.push_back(output);
}

void BatchCoder::launch(Queue& queue) {
  if (is_container(format_)) return code_containers(queue.stream());
  const std::size_t n = count();
  const CodingNeeds needs =
      coding_needs(queue.device(), format_, direction_, n, chunk_size_).value();
  capacity_ = needs.capacity;
  // Six columns of `n` entries. The statuses take half of the last one, and start as failures.
  std::vector<std::size_t> table(6 * n, SIZE_MAX);
  for (std::size_t i = 0; i < n; ++i) {
    table[i] = reinterpret_cast<std::uintptr_t>(inputs_[i].data());
    table[n + i] = inputs_[i].size();
    table[2 * n + i] = reinterpret_cast<std::uintptr_t>(outputs_[i]);
    table[3 * n + i] = capacity_;
  }
  auto* const columns =
      reinterpret_cast<std::size_t*>(queue.copy_and_upload(std::as_bytes(std::span(table))));
  queue.stream().code({.format = format_,
                       .direction = direction_,
                       .count = n,
                       .chunk_size = chunk_size_,
                       .inputs = reinterpret_cast<const void* const*>(columns),
                       .input_sizes = columns + n,
                       .outputs = reinterpret_cast<void* const*>(columns + 2 * n),
                       .capacities = columns + 3 * n,
                       .output_sizes = columns + 4 * n,
                       .statuses = reinterpret_cast<std::int32_t*>(columns + 5 * n),
                       .scratch = queue.take(Memory::kDevice, needs.scratch),
                       .scratch_size = needs.scratch});
  results_ =
      queue.download(reinterpret_cast<std::byte*>(columns + 4 * n), 2 * n * sizeof(std::size_t));
}

void BatchCoder::code_containers(Stream& stream) {
  for (std::size_t i = 0; i < count(); ++i) {
    const std::byte* const from = inputs_[i].data();
    std::optional<std::size_t>& size = containers_.emplace_back();
    if (direction_ == Direction::kEncode) {
      size = stream.encode_container(format_, from, chunk_size_, outputs_[i]);
    } else if (stream.container_content(format_, from, inputs_[i].size()) == chunk_size_ &&
               stream.decode_container(format_, from, outputs_[i], chunk_size_)) {
      size = chunk_size_;
    }
  }
}

std::optional<std::size_t> BatchCoder::result(std::size_t i) const {
  if (is_container(format_)) return containers_[i];
  const auto size = load_le<std::size_t>(&results_[i * sizeof(std::size_t)]);
  const auto status =
      load_le<std::int32_t>(&results_[count() * sizeof(std::size_t) + i * sizeof(std::int32_t)]);
  const bool plausible =
      direction_ == Direction::kDecode ? size == chunk_size_ : size > 0 && size <= capacity_;
  return status == 0 && plausible ? std::optional(size) : std::nullopt;
}

}  // namespace blazarr::device
