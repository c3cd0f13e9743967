#include "gpu/source.h"

#include <algorithm>

#include "base/bytes.h"
#include "engine/write/chunk_builder.h"
#include "gpu/kernel_launch.h"
#include "gpu/library.h"
#include "gpu/transfer.h"
#include "kernel/byte_swap.h"
#include "runtime/settings.h"
#include "store/local/direct_file.h"

namespace blazarr {
namespace {

using device::Memory;
using device::round_up;
using Form = DeviceSource::Fetched::Form;

constexpr auto kEncode = device::Direction::kEncode;
// Each piece of a batch takes a few KiB to describe.
constexpr std::int64_t kMaxBatchSize = 1024;

DataType native(const DataType& dtype) { return dtype.with_byte_order(std::endian::native); }

std::optional<SplitChain> choose_split(const StoredArray& array, const Plan& plan) {
  CodingChoice choice(kEncode, setting::gpu_decode());
  choice.count_write(array, plan);
  return choice.split(array.chain());
}

}  // namespace

DeviceSource::DeviceSource(const StoredArray& array, const Plan& plan, WriteSource values,
                           const WriteOptions& options)
    : array_(array),
      values_(values),
      omits_empty_(omits_empty_chunks(array, options)),
      chunk_size_(array.chain().decoded_format().max_size),
      is_native_(array.metadata().dtype == native(array.metadata().dtype)),
      split_(choose_split(array, plan)),
      batch_size_(std::clamp<std::int64_t>(
          device::staging_bytes() / std::max<std::size_t>(chunk_size_, 1), 1, kMaxBatchSize)),
      budget_share_(values.device) {
  const std::optional<std::size_t> for_one = split_ && is_native_ ? device_bytes(1) : std::nullopt;
  if (!for_one || *for_one > setting::gpu_memory()) {
    split_.reset();
    return;
  }
  // An encoder may want much scratch memory however few chunks it is given.
  const std::size_t most = std::max(device::batch_bytes(), *for_one + *for_one / 2);
  while (batch_size_ > 1 && device_bytes(batch_size_).value_or(SIZE_MAX) > most) batch_size_ /= 2;
}

std::optional<std::size_t> DeviceSource::device_bytes(std::int64_t count) const {
  const std::size_t chunks = (split_->shuffle_width > 1 ? 2 : 1) * count * chunk_size_;
  if (!split_->format) return chunks;
  const auto needs =
      device::coding_needs(values_.device, *split_->format, kEncode, count, chunk_size_);
  if (!needs) return std::nullopt;
  return chunks + count * needs->capacity + needs->scratch;
}

std::vector<DeviceSource::Fetched> DeviceSource::fetch(std::span<const PieceRef> batch) {
  std::vector<Placement> placements(batch.size());
  std::vector<Fetched> results(batch.size());
  std::vector<WholeChunk> chunks;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    batch[i].object->place(batch[i].piece, placements[i]);
    if (split_ && is_whole_chunk(array_, *batch[i].object, batch[i].piece, placements[i])) {
      chunks.push_back({&placements[i].piece, &results[i]});
    }
  }
  if (!chunks.empty()) encode(chunks);

  std::vector<device::Download> downloads;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (results[i].form != Form::kElements) continue;
    results[i].bytes = Buffer<std::byte>(placements[i].piece.bytes());
    downloads.push_back({&placements[i].piece, results[i].bytes.data()});
  }
  if (downloads.empty()) return results;
  {
    const device::BudgetShare::Reservation reservation =
        budget_share_.take(device::staging_bytes());
    device::download(values_.device, values_.data, downloads);
  }
  if (is_native_) return results;
  const ByteSwap swap(native(array_.metadata().dtype), array_.metadata().dtype);
  for (const device::Download& done : downloads) {
    swap.apply({done.to, static_cast<std::size_t>(done.piece->bytes())}, done.to);
  }
  return results;
}

void DeviceSource::encode(std::span<const WholeChunk> chunks) {
  const std::size_t count = chunks.size();
  const device::BudgetShare::Reservation reservation =
      budget_share_.take(device_bytes(std::ssize(chunks)).value());
  const trace::Span span(trace::Stage::kEncode);
  device::Queue queue(values_.device);
  const std::size_t stride = round_up(chunk_size_, device::kCodingAlignment);
  std::byte* const elements = queue.take(Memory::kDevice, count * stride);
  const std::size_t width = split_->shuffle_width;
  std::byte* const shuffled = width > 1 ? queue.take(Memory::kDevice, count * stride) : elements;
  std::byte* const differences =
      queue.copy_and_upload(std::vector(count, std::byte{!omits_empty_}));

  std::vector<device::LoopNest> nests;
  nests.reserve(count);
  device::KernelLaunch gathering;
  device::KernelLaunch preparing;
  for (std::size_t i = 0; i < count; ++i) {
    std::byte* const chunk = elements + i * stride;
    gathering.copy(nests.emplace_back(*chunks[i].piece, device::Side::kUser, device::Side::kChunk),
                   values_.data, chunk);
    if (omits_empty_)
      preparing.compare(chunk, chunk_size_, array_.fill().element(), differences + i);
    if (width == 1) continue;
    preparing.rearrange(device::Action::kShuffle, chunk, shuffled + i * stride, chunk_size_, width);
  }
  gathering.launch(queue);
  preparing.launch(queue);
  const ByteSpan is_stored = queue.download(differences, count);

  std::vector<ByteSpan> outputs;
  outputs.reserve(count);
  for (std::size_t i = 0; i < count; ++i) outputs.emplace_back(shuffled + i * stride, chunk_size_);
  if (split_->format) compress(queue, outputs);
  queue.stream().finish();
  collect(queue, chunks, outputs, is_stored, elements);
}

// Replaces each chunk by its compressed bytes, or by an empty span if compression failed.
void DeviceSource::compress(device::Queue& queue, std::span<ByteSpan> chunks) const {
  const device::Format format = *split_->format;
  const std::size_t stride = round_up(
      device::coding_needs(values_.device, format, kEncode, 1, chunk_size_).value().capacity,
      device::kCodingAlignment);
  std::byte* const buffer = queue.take(Memory::kDevice, chunks.size() * stride);
  device::BatchCoder coder(format, kEncode, chunk_size_);
  for (std::size_t i = 0; i < chunks.size(); ++i) coder.add(chunks[i], buffer + i * stride);
  coder.launch(queue);
  queue.stream().finish();
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    chunks[i] = {buffer + i * stride, coder.result(i).value_or(0)};
  }
}

void DeviceSource::collect(device::Queue& queue, std::span<const WholeChunk> chunks,
                           std::span<ByteSpan> outputs, ByteSpan is_stored,
                           const std::byte* elements) const {
  std::optional<std::size_t> sample;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (is_stored[i] == std::byte{0}) {
      chunks[i].result->form = Form::kLeftOut;
    } else if (outputs[i].empty()) {
      trace::count(trace::Counter::kGpuRefusals);
    } else {
      chunks[i].result->form = Form::kCompressed;
      outputs[i] = queue.download(outputs[i].data(), outputs[i].size());
      sample = i;
    }
  }
  if (!split_->format || device::is_container(*split_->format)) sample.reset();
  const std::size_t stride = round_up(chunk_size_, device::kCodingAlignment);
  const ByteSpan original =
      sample ? queue.download(elements + *sample * stride, chunk_size_) : ByteSpan();
  queue.stream().finish();

  const std::size_t header = split_->format && split_->compressor->stores_size_first() ? 4 : 0;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    Fetched& result = *chunks[i].result;
    if (result.form != Form::kCompressed) continue;
    result.bytes = Buffer<std::byte>(header + outputs[i].size());
    if (header > 0) store_le(result.bytes.data(), static_cast<std::uint32_t>(chunk_size_));
    copy_bytes(outputs[i], result.bytes.data() + header);
    trace::count(trace::Counter::kBytesFromGpu, outputs[i].size());
    trace::count(trace::Counter::kChunksEncoded);
    if (split_->format) trace::count(trace::Counter::kGpuEncoded);
  }
  if (sample) check_round_trip(chunks[*sample].result->bytes.span(), original);
}

// A GPU encoder that departs from the standard would silently store chunks that no CPU can read.
void DeviceSource::check_round_trip(ByteSpan compressed, ByteSpan chunk) const {
  ChainScratch encoding;
  ChainScratch decoding;
  MemoryInput stored(finish(compressed, encoding));
  try {
    if (text_of(array_.chain().decode(stored, decoding)) == text_of(chunk)) return;
  } catch (const CorruptChunkError&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  throw DeviceError(
      "a chunk that the GPU encoded does not decode to its values on the CPU, and was not stored: "
      "set gpu_decode to 'never'");
}

ByteSpan DeviceSource::finish(ByteSpan compressed, ChainScratch& scratch) const {
  return array_.chain().encode(compressed, scratch, split_->first_host_stage);
}

bool DeviceSource::append_directly(const Plan::Object& object, Transaction& transaction) const {
  const std::size_t size = chunk_size_ / device::kDirectAlignment * device::kDirectAlignment;
  auto* const file = dynamic_cast<WritesFile*>(&transaction);
  if (file == nullptr || size < device::backend().least_direct_size() || !is_native_ ||
      !stores_chunks_as_they_are(array_.chain())) {
    return false;
  }
  Placement placement;
  object.place(0, placement);
  if (!placement.piece.is_contiguous() || !is_whole_chunk(array_, object, 0, placement)) {
    return false;
  }
  const int gpu = values_.device;
  const ByteSpan chunk(values_.data + placement.piece.user_offset, chunk_size_);
  if (omits_empty_ && device::is_filled_with(gpu, chunk, array_.fill().element())) return false;
  const auto write = [&](int descriptor, std::uint64_t offset) {
    return device::transfer_directly(gpu, {.writes_file = true,
                                           .descriptor = descriptor,
                                           .offset = offset,
                                           .memory = const_cast<std::byte*>(chunk.data()),
                                           .size = size});
  };
  if (!file->append_with(size, write)) return false;
  std::vector<std::byte> tail(chunk_size_ - size);
  device::copy({chunk.data() + size, gpu}, {tail.data()}, tail.size());
  transaction.append(tail);
  trace::count(trace::Counter::kBytesWritten, chunk_size_);
  return true;
}

}  // namespace blazarr
