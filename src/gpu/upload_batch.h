// Chunks that go to a device together: one copy, then decoding, unshuffling and scattering.
#pragma once

#include <map>

#include "gpu/coding.h"
#include "gpu/loop_nest.h"

namespace blazarr::device {

// What the device is to do with some staged bytes.
struct Upload {
  struct Move {
    LoopNest nest;
    std::byte* to;
  };

  // Adds a move to the user's side of `piece`.
  void deliver(const Piece& piece, Side from, std::byte* to);
  // The device memory that this upload takes, if `staged` bytes are staged for it.
  std::size_t device_bytes(std::size_t staged) const;

  // If this is not empty, the moves fill their targets with this element, and nothing is staged.
  std::vector<std::byte> fill = {};
  // The bytes are decoded if there is a format, and then unshuffled if the width is over one.
  std::optional<Format> format = {};
  std::size_t shuffle_width = 1;
  std::size_t chunk_size = 0;
  std::size_t scratch = 0;
  std::vector<Move> moves = {};
  std::size_t tables = 0;
};

// Thrown if a GPU could not decode a chunk. Only the CPU can tell whether the chunk is damaged.
struct GpuRefusal : std::exception {};

// Not thread-safe, except that threads may fill the memory from `reserve` concurrently.
class UploadBatch {
 public:
  UploadBatch(int device, std::size_t staging_size);

  // Pinned memory for an upload's bytes, or nothing if the batch is too full for it.
  std::optional<MutableByteSpan> reserve(const Upload& upload, std::size_t size);
  // `bytes` start at a multiple of `kCodingAlignment` in what was reserved.
  void add(Upload upload, ByteSpan bytes);

  void launch();
  bool is_done() const { return queue_.stream().is_done(); }
  // Throws `GpuRefusal`.
  void finish();

 private:
  struct Entry {
    Upload upload;
    ByteSpan bytes;
  };

  std::vector<Entry> entries_;
  std::map<std::pair<Format, std::size_t>, BatchCoder> coders_;
  Queue queue_;
  MutableByteSpan staging_;
  std::size_t staged_ = 0;
  std::size_t device_bytes_ = 0;
};

}  // namespace blazarr::device
