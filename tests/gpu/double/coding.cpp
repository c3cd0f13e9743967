// nvCOMP's part, played by the CPU's libraries.
#include <libdeflate.h>
#include <lz4.h>
#include <snappy.h>
#include <zstd.h>

#include <cstring>
#include <memory>
#include <span>

#include "machine.h"

namespace blazarr::gpu_double {
namespace {

using device::CodingBatch;
using device::Direction;
using device::Format;

constexpr std::int32_t kBadStatus = 12;

struct ContainerHeader {
  std::uint64_t format;
  std::uint64_t size;
  std::uint64_t content;
  std::uint64_t checksum;
};

char* reach_buffer(int device, const void* address, std::size_t size) {
  require(reinterpret_cast<std::uintptr_t>(address) % device::kCodingAlignment == 0,
          "coded buffers are aligned");
  return reinterpret_cast<char*>(Machine::get().reach(device, Memory::kDevice, address, size));
}

std::span<const char> reach_input(int device, const void* address, std::size_t size) {
  return {reach_buffer(device, address, size + device::kCodingSlack), size};
}

std::size_t encode(Format format, std::span<const char> from, std::span<char> to) {
  std::size_t size = 0;
  if (format == Format::kLz4) {
    size = LZ4_compress_default(from.data(), to.data(), static_cast<int>(from.size()),
                                static_cast<int>(to.size()));
  } else if (format == Format::kZstd) {
    size = ZSTD_compress(to.data(), to.size(), from.data(), from.size(), 1);
  } else if (format == Format::kSnappy) {
    snappy::RawCompress(from.data(), from.size(), to.data(), &size);
  } else {
    static libdeflate_compressor* const encoder = libdeflate_alloc_compressor(1);
    size = libdeflate_gzip_compress(encoder, from.data(), from.size(), to.data(), to.size());
  }
  return size;
}

std::optional<std::size_t> decode(Format format, std::span<const char> from, std::span<char> to) {
  std::size_t size = 0;
  bool decoded = false;
  if (format == Format::kLz4) {
    const int result = LZ4_decompress_safe(from.data(), to.data(), static_cast<int>(from.size()),
                                           static_cast<int>(to.size()));
    return result >= 0 ? std::optional<std::size_t>(result) : std::nullopt;
  }
  if (format == Format::kZstd) {
    size = ZSTD_decompress(to.data(), to.size(), from.data(), from.size());
    decoded = ZSTD_isError(size) == 0;
  } else if (format == Format::kSnappy) {
    decoded = snappy::GetUncompressedLength(from.data(), from.size(), &size) && size <= to.size() &&
              snappy::RawUncompress(from.data(), from.size(), to.data());
  } else {
    static libdeflate_decompressor* const decoder = libdeflate_alloc_decompressor();
    decoded = libdeflate_deflate_decompress(decoder, from.data(), from.size(), to.data(), to.size(),
                                            &size) == LIBDEFLATE_SUCCESS;
  }
  if (decoded) return size;
  // nvCOMP's behaviour on damaged input is undefined. The worst case is that it claims success.
  ++Machine::get().counts["undefined"];
  return to.size();
}

std::optional<std::size_t> code(const CodingBatch& batch, std::span<const char> from,
                                std::span<char> to) {
  Machine& machine = Machine::get();
  if (machine.fails("status")) return std::nullopt;
  if (batch.direction == Direction::kDecode) {
    return machine.fails("size") ? to.size() - 1 : decode(batch.format, from, to);
  }
  require(from.size() == batch.chunk_size, "the chunks to encode have the batch's size");
  const std::size_t size = encode(batch.format, from, to);
  if (machine.fails("bytes")) to[size - 1] = static_cast<char>(~to[size - 1]);
  return size;
}

}  // namespace

std::optional<device::CodingNeeds> coding_needs(Format format, Direction direction,
                                                std::size_t count, std::size_t chunk_size) {
  require(!device::is_container(format) && count > 0, "a batch has chunks of a standard format");
  const bool encodes = direction == Direction::kEncode;
  if (format == (encodes ? Format::kDeflate : Format::kGzip)) return std::nullopt;
  if (encodes && chunk_size > std::size_t{1} << 24U) return std::nullopt;
  return device::CodingNeeds{.scratch = count * (format == Format::kZstd ? 3 * chunk_size : 0),
                             .capacity = encodes ? chunk_size + chunk_size / 4 + 99 : chunk_size};
}

void code_batch(int device, const CodingBatch& batch) {
  const Machine& machine = Machine::get();
  const std::size_t count = batch.count;
  const auto needs = coding_needs(batch.format, batch.direction, count, batch.chunk_size);
  require(needs && batch.scratch_size >= needs->scratch, "a batch has the scratch memory it needs");
  std::memset(reach_buffer(device, batch.scratch, batch.scratch_size), 0, batch.scratch_size);
  for (std::size_t i = count; i-- > 0;) {
    const std::size_t capacity = machine.reach(device, batch.capacities, count)[i];
    require(capacity >= needs->capacity, "an output has the capacity it needs");
    const std::optional<std::size_t> size = code(
        batch,
        reach_input(device, machine.reach(device, batch.inputs, count)[i],
                    machine.reach(device, batch.input_sizes, count)[i]),
        {reach_buffer(device, machine.reach(device, batch.outputs, count)[i], capacity), capacity});
    machine.reach(device, batch.statuses, count)[i] = size ? 0 : kBadStatus;
    // A size that looks right must not make up for a bad status.
    machine.reach(device, batch.output_sizes, count)[i] = size.value_or(batch.chunk_size);
  }
}

std::size_t container_capacity(std::size_t size) { return sizeof(ContainerHeader) + 2 * size + 99; }

std::size_t encode_container(int device, Format format, const std::byte* from, std::size_t size,
                             std::byte* to) {
  const std::span buffer(reach_buffer(device, to, container_capacity(size)),
                         container_capacity(size));
  const std::span body = buffer.subspan(sizeof(ContainerHeader));
  const std::size_t encoded = encode(Format::kLz4, reach_input(device, from, size), body);
  const ContainerHeader header = {static_cast<std::uint64_t>(format), sizeof(header) + encoded,
                                  size, libdeflate_crc32(0, body.data(), encoded)};
  std::memcpy(buffer.data(), &header, sizeof(header));
  return header.size;
}

std::optional<std::size_t> container_content(int device, Format format, const std::byte* from,
                                             std::size_t size) {
  ContainerHeader header = {};
  std::memcpy(&header, reach_input(device, from, size).data(), sizeof(header));
  const bool is_whole = header.format == static_cast<std::uint64_t>(format) && header.size == size;
  return is_whole ? std::optional(header.content) : std::nullopt;
}

bool decode_container(int device, const std::byte* from, std::byte* to, std::size_t size) {
  ContainerHeader header = {};
  std::memcpy(&header, reach_input(device, from, 0).data(), sizeof(header));
  require(header.content == size, "a container's size is asked for before it is decoded");
  const std::span body = reach_input(device, from, header.size).subspan(sizeof(header));
  return libdeflate_crc32(0, body.data(), body.size()) == header.checksum &&
         decode(Format::kLz4, body, {reach_buffer(device, to, size), size}) == size;
}

}  // namespace blazarr::gpu_double
