#include "gpu/upload_batch.h"

#include "gpu/kernel_launch.h"
#include "runtime/trace.h"

namespace blazarr::device {
namespace {

// The chunk's address in the user's memory, if decoding or unshuffling can write it straight there.
std::byte* place_of_whole(const Upload& upload) {
  if (upload.moves.size() != 1) return nullptr;
  const auto& [nest, base] = upload.moves[0];
  std::byte* const to = base + nest.to_offset;
  const bool is_whole = nest.levels.empty() && std::cmp_equal(nest.run, upload.chunk_size);
  return is_whole && reinterpret_cast<std::uintptr_t>(to) % kCodingAlignment == 0 ? to : nullptr;
}

// The device memory for the intermediate results of decoding and unshuffling.
std::size_t working_bytes(const Upload& upload) {
  const int steps = (upload.format ? 1 : 0) + (upload.shuffle_width > 1 ? 1 : 0);
  const int kept = steps - (steps > 0 && place_of_whole(upload) != nullptr ? 1 : 0);
  return kept * round_up(upload.chunk_size, kCodingAlignment);
}

}  // namespace

void Upload::deliver(const Piece& piece, Side from, std::byte* to) {
  moves.push_back({LoopNest(piece, from, Side::kUser), to});
  tables += table_bytes(piece);
}

std::size_t Upload::device_bytes(std::size_t staged) const {
  return round_up(staged, kCodingAlignment) + working_bytes(*this) + scratch + tables;
}

UploadBatch::UploadBatch(int device, std::size_t staging_size)
    : queue_(device), staging_(queue_.take(Memory::kPinned, staging_size), staging_size) {}

std::optional<MutableByteSpan> UploadBatch::reserve(const Upload& upload, std::size_t size) {
  const std::size_t at = round_up(staged_, kCodingAlignment);
  const std::size_t total = device_bytes_ + upload.device_bytes(size);
  if (at + size > staging_.size() || (device_bytes_ > 0 && total > batch_bytes())) return {};
  staged_ = at + size;
  device_bytes_ = total;
  return staging_.subspan(at, size);
}

void UploadBatch::add(Upload upload, ByteSpan bytes) {
  entries_.push_back({std::move(upload), bytes});
}

void UploadBatch::launch() {
  const trace::Span span(trace::Stage::kCopy);
  trace::count(trace::Counter::kBytesToGpu, staged_);
  const std::byte* const staged = queue_.upload(staging_.first(staged_));
  std::size_t working = 0;
  for (const Entry& entry : entries_) working += working_bytes(entry.upload);
  std::byte* buffer = queue_.take(Memory::kDevice, working);

  KernelLaunch unshuffling;
  KernelLaunch delivering;
  for (const auto& [upload, bytes] : entries_) {
    const std::size_t size = upload.chunk_size;
    std::byte* const whole = place_of_whole(upload);
    const auto next_chunk = [&](bool is_last_step) {
      if (is_last_step && whole != nullptr) return whole;
      return std::exchange(buffer, buffer + round_up(size, kCodingAlignment));
    };
    const std::byte* chunk = staged + (bytes.data() - staging_.data());
    if (upload.format) {
      std::byte* const decoded = next_chunk(upload.shuffle_width == 1);
      coders_.try_emplace({*upload.format, size}, *upload.format, Direction::kDecode, size)
          .first->second.add({std::exchange(chunk, decoded), bytes.size()}, decoded);
    }
    if (upload.shuffle_width > 1) {
      std::byte* const elements = next_chunk(true);
      unshuffling.rearrange(Action::kUnshuffle, std::exchange(chunk, elements), elements, size,
                            upload.shuffle_width);
    }
    if (chunk == whole) continue;
    for (const Upload::Move& move : upload.moves) {
      if (upload.fill.empty()) {
        delivering.copy(move.nest, chunk, move.to);
      } else {
        delivering.fill(move.nest, upload.fill, move.to);
      }
    }
  }
  for (auto& [kind, coder] : coders_) coder.launch(queue_);
  unshuffling.launch(queue_);
  delivering.launch(queue_);
}

void UploadBatch::finish() {
  const trace::Span span(trace::Stage::kWait);
  queue_.stream().finish();
  for (const auto& [kind, coder] : coders_) {
    for (std::size_t i = 0; i < coder.count(); ++i) {
      if (!coder.result(i)) throw GpuRefusal();
    }
    trace::count(trace::Counter::kGpuDecoded, coder.count());
  }
}

}  // namespace blazarr::device
