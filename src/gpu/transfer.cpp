#include "gpu/transfer.h"

#include <fmt/format.h>

#include <cerrno>
#include <map>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "gpu/kernel_launch.h"
#include "gpu/library.h"
#include "gpu/uploader.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"

namespace blazarr::device {
namespace {

Piece bytes_piece(std::size_t size) {
  Piece piece = Piece::element(1);
  piece.run = static_cast<std::int64_t>(size);
  return piece;
}

// A part of a download, and its offset among the parts that are gathered with it.
struct GatheredPart {
  LoopNest nest;
  std::size_t offset;
  std::byte* to;
};

// Gathers the parts in `size` bytes on the device, and brings them to the host in one copy.
void download_parts(int device, const std::byte* user, std::span<const GatheredPart> parts,
                    std::size_t size) {
  if (parts.empty()) return;
  checkpoint();
  const trace::Span span(trace::Stage::kCopy);
  trace::count(trace::Counter::kBytesFromGpu, size);
  Queue queue(device);
  std::byte* const packed = queue.take(Memory::kDevice, size);
  KernelLaunch gathering;
  for (const auto& [nest, offset, to] : parts) gathering.copy(nest, user, packed + offset);
  gathering.launch(queue);
  const ByteSpan pinned = queue.download(packed, size);
  queue.stream().finish();
  for (const auto& [nest, offset, to] : parts) copy_bytes(pinned.subspan(offset, nest.bytes()), to);
}

void upload(ByteSpan from, Placed<std::byte> to) {
  Uploader uploader(to.device);
  for_each_part(bytes_piece(from.size()), staging_bytes(), [&](const Piece& part) {
    Upload bytes;
    bytes.deliver(part, Side::kPacked, to.data);
    uploader.add(std::move(bytes), part.run, [&](MutableByteSpan buffer) {
      copy_bytes(from.subspan(part.chunk_offset, part.run), buffer.data());
      return buffer;
    });
  });
  uploader.finish();
}

void run(int device, const KernelLaunch& kernel) {
  Queue queue(device);
  kernel.launch(queue);
  queue.stream().finish();
}

// The piece's chunk side has no gaps.
void copy_piece(const Piece& piece, Placed<const std::byte> from, Placed<std::byte> to) {
  const auto size = static_cast<std::size_t>(piece.bytes());
  if (from.device == kHost) return upload({from.data, size}, to);
  if (from.device == to.device) {
    const LoopNest nest(piece, Side::kUser, Side::kChunk);
    KernelLaunch kernel;
    kernel.copy(nest, from.data, to.data);
    return run(to.device, kernel);
  }
  const Buffer<std::byte> between(to.device == kHost ? 0 : size);
  const Download whole = {&piece, to.device == kHost ? to.data : between.data()};
  download(from.device, from.data, {&whole, 1});
  if (to.device != kHost) upload(between.span(), to);
}

}  // namespace

void download(int device, const std::byte* user, std::span<const Download> downloads) {
  std::vector<GatheredPart> parts;
  std::size_t packed = 0;
  std::size_t tables = 0;
  for (Download next : downloads) {
    for_each_part(*next.piece, staging_bytes(), [&](const Piece& part) {
      const std::size_t size = round_up(part.bytes(), kWidestWord);
      if (packed + tables + size + table_bytes(part) > staging_bytes()) {
        download_parts(device, user, std::exchange(parts, {}), packed);
        packed = tables = 0;
      }
      parts.push_back({LoopNest(part, Side::kUser, Side::kPacked), packed, next.to});
      packed += size;
      tables += table_bytes(part);
      next.to += part.bytes();
    });
  }
  download_parts(device, user, parts, packed);
}

void copy(const ConstView& from, Placed<std::byte> to) {
  const std::size_t item_size = from.dtype.size();
  if (product(from.shape) * item_size == 0) return;
  const Dims dense = dense_strides(from.shape, static_cast<std::int64_t>(item_size));
  const DimsView strides = from.strides.empty() ? DimsView(dense) : from.strides;
  copy_piece(box_piece(from.shape, dense, strides, item_size),
             {static_cast<const std::byte*>(from.data), from.device}, to);
}

void copy(Placed<const std::byte> from, Placed<std::byte> to, std::size_t size) {
  if (size > 0) copy_piece(bytes_piece(size), from, to);
}

void copy_each(std::span<const Copy> copies, std::size_t size) {
  if (copies.empty() || size == 0) return;
  const LoopNest nest(bytes_piece(size), Side::kUser, Side::kChunk);
  std::map<int, KernelLaunch> kernels;
  for (const auto& [from, to] : copies) {
    if (from.device == to.device) {
      kernels[to.device].copy(nest, from.data, to.data);
    } else {
      copy(from, to, size);
    }
  }
  for (const auto& [device, kernel] : kernels) run(device, kernel);
}

void fill(int device, MutableByteSpan memory, ByteSpan element) {
  if (memory.empty()) return;
  const LoopNest nest(bytes_piece(memory.size()), Side::kPacked, Side::kUser);
  KernelLaunch kernel;
  kernel.fill(nest, element, memory.data());
  run(device, kernel);
}

bool is_filled_with(int device, ByteSpan memory, ByteSpan element) {
  constexpr std::byte kSame{0};
  Queue queue(device);
  std::byte* const differs = queue.copy_and_upload({&kSame, 1});
  KernelLaunch kernel;
  kernel.compare(memory.data(), memory.size(), element, differs);
  kernel.launch(queue);
  const ByteSpan answer = queue.download(differs, 1);
  queue.stream().finish();
  return answer[0] == kSame;
}

bool transfer_directly(int device, const DirectTransfer& direct) {
  if (direct.size < backend().least_direct_size() || direct.offset % kDirectAlignment != 0) {
    return false;
  }
  const std::optional<std::size_t> moved = backend().transfer(device, direct);
  if (!moved) return false;
  if (*moved != direct.size) {
    throw StoreError(EIO, fmt::format("cuFile {} only {} of {} bytes",
                                      direct.writes_file ? "wrote" : "read", *moved, direct.size));
  }
  trace::count(trace::Counter::kBytesByCufile, direct.size);
  return true;
}

}  // namespace blazarr::device
