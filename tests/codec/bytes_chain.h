// A chain of bytes-to-bytes codecs for tests, with input that behaves like a file's.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <string>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/chain.h"
#include "support/sample_bytes.h"

namespace blazarr {

// Input that is not in memory, and counts what is read from it.
class CountingInput final : public CodecInput {
 public:
  explicit CountingInput(std::string_view stored) : stored_(bytes_of(stored)) {}

  std::uint64_t size() const override { return stored_.size(); }
  std::optional<ByteSpan> in_memory() const override { return std::nullopt; }

  ByteSpan all() override {
    was_loaded_ = true;
    bytes_read_ += size();
    return stored_;
  }

  ByteSpan fetch(std::uint64_t offset, MutableByteSpan buffer) const override {
    copy_bytes(MemoryInput(stored_).fetch(offset, buffer), buffer.data());
    bytes_read_ += buffer.size();
    return buffer;
  }

  bool was_loaded() const { return was_loaded_; }
  std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  ByteSpan stored_;
  bool was_loaded_ = false;
  mutable std::atomic<std::uint64_t> bytes_read_ = 0;
};

inline CodecSpec codec_named(std::string name, std::string_view settings = "{}") {
  return {.name = std::move(name), .configuration = Json::parse(settings)};
}

class BytesChain {
 public:
  // For chunks of `size` bytes, in elements of `width`.
  BytesChain(std::vector<CodecSpec> codecs, std::size_t size, ChainOptions options = {},
             std::size_t width = 1)
      : chain_(with_serializer(std::move(codecs), options),
               ChunkFormat::array({DataType::Kind::kRaw, width},
                                  {static_cast<std::int64_t>(size / width)}, std::string(width, 0)),
               options) {}

  const Json& last_configuration() const { return chain_.specs().back().configuration; }

  std::string encode(std::string_view decoded) const {
    ChainScratch scratch;
    return std::string(text_of(chain_.encode(bytes_of(decoded), scratch)));
  }

  // Offers a destination, and checks that nothing around it changes, even on failure.
  std::string decode(CodecInput& input, std::optional<ByteRange> range = {}) const {
    const ByteRange wanted = range.value_or(ByteRange{0, chain_.decoded_format().max_size});
    GuardedMemory memory(wanted.size);
    ChainScratch scratch;
    return std::string(text_of(chain_.decode(input, wanted, memory.inside(), scratch)));
  }

  std::string decode(std::string_view stored, std::optional<ByteRange> range = {}) const {
    MemoryInput input(bytes_of(stored));
    return decode(input, range);
  }

  // Nothing if the chunk is refused as corrupt.
  template <class Input>
  std::optional<std::string> try_decode(Input&& input, std::optional<ByteRange> range = {}) const {
    try {
      return decode(std::forward<Input>(input), range);
    } catch (const CorruptChunkError&) {
      return std::nullopt;
    }
  }

 private:
  class GuardedMemory {
   public:
    explicit GuardedMemory(std::size_t size) : memory_(size + 2 * kGuard, '#') {}
    GuardedMemory(const GuardedMemory&) = delete;
    GuardedMemory& operator=(const GuardedMemory&) = delete;
    ~GuardedMemory() {
      const std::string guard(kGuard, '#');
      EXPECT_TRUE(memory_.starts_with(guard) && memory_.ends_with(guard));
    }

    std::byte* inside() { return reinterpret_cast<std::byte*>(&memory_[kGuard]); }

   private:
    static constexpr std::size_t kGuard = 67;
    std::string memory_;
  };

  static std::vector<CodecSpec> with_serializer(std::vector<CodecSpec> codecs,
                                                const ChainOptions& options) {
    if (options.zarr_format == 3) codecs.insert(codecs.begin(), codec_named("bytes"));
    return codecs;
  }

  CodecChain chain_;
};

// What `codec` alone makes of `decoded`.
inline std::string encode_with(const CodecSpec& codec, std::string_view decoded) {
  return BytesChain({codec}, decoded.size()).encode(decoded);
}

// A range within `size` bytes, as often short as long.
inline ByteRange random_range(std::mt19937_64& random, std::uint64_t size) {
  const std::uint64_t offset = random() % size;
  const std::uint64_t most = std::min(size - offset, random() % 2 == 0 ? 16 : size);
  return {.offset = offset, .size = 1 + random() % most};
}

}  // namespace blazarr
