// A list of codecs, checked and bound once to the format of a chunk.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "blazarr/codec.h"
#include "blazarr/errors.h"
#include "codec/narrowing.h"
#include "format/codec_spec.h"
#include "runtime/scratch.h"

namespace blazarr {

// Encoded bytes that are in memory.
class MemoryInput final : public CodecInput {
 public:
  explicit MemoryInput(ByteSpan bytes) : bytes_(bytes) {}

  std::uint64_t size() const override { return bytes_.size(); }
  std::optional<ByteSpan> in_memory() const override { return bytes_; }
  ByteSpan all() override { return bytes_; }
  ByteSpan fetch(std::uint64_t offset, MutableByteSpan buffer) const override;

 private:
  ByteSpan bytes_;
};

// Throws `CorruptChunkError` unless `wanted` lies within an input of `size` bytes.
void check_within_input(ByteRange wanted, std::uint64_t size);

// Throws `CorruptChunkError` unless the sizes are equal.
void check_decoded_size(std::uint64_t actual, std::uint64_t expected);

// The memory for one encode or decode through a chain. The result is valid until the next use.
class ChainScratch {
 private:
  friend class CodecChain;
  class Output;

  std::array<Scratch, 3> buffers_;
  std::vector<std::unique_ptr<Scratch>> more_buffers_;
  std::optional<StringPool> strings_;

  Scratch& for_stage(std::size_t stage);
};

struct ChainOptions {
  int zarr_format = 3;
  bool creating = false;
  // Leaves out the transposes at the start of the chain, so that the caller can transpose as it
  // copies. `axis_order()` then gives the layout of the decoded elements.
  bool fold_transposes = false;
};

class CodecChain {
 public:
  // Throws `MetadataError`, `UnsupportedError` or `LimitError`.
  CodecChain(const std::vector<CodecSpec>& specs, const ChunkFormat& decoded,
             const ChainOptions& options);

  const ChunkFormat& decoded_format() const { return decoded_; }
  const ChunkFormat& encoded_format() const { return encoded_; }
  // The chunk's axes, from the slowest in memory to the fastest.
  const std::vector<std::size_t>& axis_order() const { return axis_order_; }
  // The codecs with their complete settings, for the metadata. Empty unless `creating`.
  const std::vector<CodecSpec>& specs() const { return specs_; }
  // Whether the stored bytes are just the elements, in any byte order, so each can be read alone.
  bool is_uncompressed() const { return uncompressed_; }
  bool needs_calling_thread() const { return needs_calling_thread_; }
  // Roughly the most scratch memory that one encode or decode takes.
  std::uint64_t scratch_bytes() const { return scratch_bytes_; }
  // The size that an encoded chunk seldom exceeds, and the size above which it is refused unread.
  std::uint64_t usual_stored_size() const;
  std::uint64_t max_stored_size() const;

  // A stage is a codec that has work to do. Stages are numbered in the order of encoding.
  std::size_t stage_count() const { return stages_.size(); }
  const Codec& codec(std::size_t stage) const { return *stages_[stage].codec; }

  // Whether `encode` may refuse a value that does not fit a filter's stored type.
  bool can_lose_values() const { return can_lose_values_; }

  // Runs the stages from `first_stage` on. Throws `ArgumentError` for a value that would be lost,
  // except for a fill value that was never written. `written` has a flag for each element.
  ByteSpan encode(ByteSpan decoded, ChainScratch& scratch, std::size_t first_stage = 0,
                  const std::vector<bool>& written = {}) const;

  // Undoes the stages from the last down to `first_stage`, and leaves the others to the caller.
  ByteSpan decode_down_to(std::size_t first_stage, CodecInput& encoded,
                          ChainScratch& scratch) const;

  // Returns the `wanted` bytes of the decoded chunk, which must be whole elements. They are put
  // into `destination` if that is not null and no extra copy is needed.
  ByteSpan decode(CodecInput& encoded, ByteRange wanted, std::byte* destination,
                  ChainScratch& scratch) const;

  ByteSpan decode(CodecInput& encoded, ChainScratch& scratch) const {
    return decode(encoded, {.offset = 0, .size = decoded_.max_size}, nullptr, scratch);
  }

 private:
  struct Stage {
    std::string name;
    std::unique_ptr<Codec> codec;
    std::optional<std::uint64_t> decoded_size;
    std::uint64_t max_decoded_size = 0;
    // Null unless the codec can lose values.
    const NarrowingCodec* narrowing = nullptr;
    // Whether the elements reach this stage in the order in which they entered the chain.
    bool is_in_order = false;
  };

  void add(const CodecSpec& spec, const CodecDefinition& definition, const ChainOptions& options);
  void add_stage(std::string name, std::unique_ptr<Codec> codec, const ChunkFormat& decoded);
  // `chunk` entered the chain, and `stage` has turned `input` into `output`.
  void check_stage(const Stage& stage, ByteSpan chunk, const std::vector<bool>& written,
                   ByteSpan input, ByteSpan output) const;
  [[noreturn]] void throw_with_codec_name(std::size_t stage, const CorruptChunkError& error) const;

  ChunkFormat decoded_;
  ChunkFormat encoded_;
  std::vector<Stage> stages_;
  std::vector<CodecSpec> specs_;
  std::vector<std::size_t> axis_order_;
  std::uint64_t scratch_bytes_ = 0;
  bool uncompressed_ = false;
  bool needs_calling_thread_ = false;
  bool can_lose_values_ = false;
  bool keeps_order_ = true;
};

}  // namespace blazarr
