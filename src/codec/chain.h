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

// The memory that one run through a chain uses. Its result lasts until the next run with it.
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
  // Leaves out the transposes that the chain begins with. `axis_order()` then says how the elements
  // that it takes and gives are laid out, and the caller's own copy does the transposing.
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
  // When `creating`: the codecs with complete settings, for the metadata.
  const std::vector<CodecSpec>& specs() const { return specs_; }
  // Whether the stored bytes are the elements, in some byte order, so that any can be read alone.
  bool is_uncompressed() const { return uncompressed_; }
  bool needs_calling_thread() const { return needs_calling_thread_; }
  // About the most scratch memory that a run takes.
  std::uint64_t scratch_bytes() const { return scratch_bytes_; }
  // What an encoded chunk seldom exceeds, and the size past which it is refused unread.
  std::uint64_t usual_stored_size() const;
  std::uint64_t max_stored_size() const;

  // A stage is a codec that has work to do. They are counted in the order in which they encode.
  std::size_t stage_count() const { return stages_.size(); }
  const Codec& codec(std::size_t stage) const { return *stages_[stage].codec; }

  // Whether `encode` can refuse a value because a filter's stored type has no room for it.
  bool can_lose_values() const { return can_lose_values_; }

  // The stages before `first_stage` have run elsewhere. Throws `ArgumentError` for a value that
  // would be lost, unless it is the fill value and `written`, by element, does not mark it.
  ByteSpan encode(ByteSpan decoded, ChainScratch& scratch, std::size_t first_stage = 0,
                  const std::vector<bool>& written = {}) const;

  // Undoes the stages from the last down to `first_stage`, and leaves the others to the caller.
  ByteSpan decode_down_to(std::size_t first_stage, CodecInput& encoded,
                          ChainScratch& scratch) const;

  // The `wanted` bytes of the decoded chunk, which are whole elements. If `destination` is not
  // null, they are put there if that takes no extra copy; the result says where they are.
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
    // Whether the elements reach it in the order in which they entered the chain.
    bool is_in_order = false;
  };

  void add(const CodecSpec& spec, const CodecDefinition& definition, const ChainOptions& options);
  void add_stage(std::string name, std::unique_ptr<Codec> codec, const ChunkFormat& decoded);
  // `chunk` entered the chain, and `stage` has turned `input` into `output`.
  void check_stage(const Stage& stage, ByteSpan chunk, const std::vector<bool>& written,
                   ByteSpan input, ByteSpan output) const;
  // Throws `error`, with the name of the stage's codec.
  [[noreturn]] void blame(std::size_t stage, const CorruptChunkError& error) const;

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
