// How chunks become stored bytes. Derive from `Codec` and call `register_codec` to add one.
//
// Every codec maps bytes to bytes; an array travels as its elements in C order. A codec is made
// once for the format of the chunks that it will see, and is then used by many threads at once.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "blazarr/data_type.h"
#include "blazarr/json.h"
#include "blazarr/view.h"

namespace blazarr {

/// What goes into or comes out of a codec.
struct BLAZARR_API ChunkFormat {
  /// The elements. For plain bytes, uint8. After `bytes`, still the type that was serialized.
  DataType dtype = {};
  /// The array's shape. It means nothing once the chunk is serialized.
  Shape shape = {};
  /// The fill value: one element, or the characters of a variable-size one.
  std::string fill_value = {};
  /// The size in bytes, if every chunk has the same.
  std::optional<std::uint64_t> size = {};
  /// No valid chunk is larger.
  std::uint64_t max_size = 0;

  /// Throws `LimitError` if the size overflows.
  static ChunkFormat array(DataType dtype, Shape shape, std::string fill_value);
  static ChunkFormat exactly(std::uint64_t size);
  static ChunkFormat at_most(std::uint64_t max_size);
};

/// Encoded bytes, which may still be in the store: a codec that needs only some fetches only those.
class BLAZARR_API CodecInput {
 public:
  virtual std::uint64_t size() const = 0;

  /// All the bytes, if having them costs nothing.
  virtual std::optional<ByteSpan> in_memory() const = 0;

  /// All the bytes, valid until the decoded chunk has been used.
  virtual ByteSpan all() = 0;

  /// The `buffer.size()` bytes at `offset`: where they are, if in memory, or else read into
  /// `buffer`. Thread-safe. Throws `CorruptChunkError` past the end.
  virtual ByteSpan fetch(std::uint64_t offset, MutableByteSpan buffer) const = 0;

 protected:
  ~CodecInput() = default;
};

/// Memory for a codec's result. Where it can be, this is the caller's own output.
class BLAZARR_API CodecOutput {
 public:
  /// A buffer of `size` bytes, with no alignment promised. In decoding, asking for more than the
  /// format's `max_size` throws `CorruptChunkError`.
  virtual MutableByteSpan reserve(std::uint64_t size) = 0;

  /// As `reserve`, but the first `used` bytes of the last reservation carry over.
  virtual MutableByteSpan grow(std::uint64_t size, std::uint64_t used) = 0;

  /// Holds the characters of variable-size elements that do not lie in the input.
  virtual StringPool& strings() = 0;

 protected:
  ~CodecOutput() = default;
};

class BLAZARR_API Codec {
 public:
  virtual ~Codec() = default;

  /// What `encode` produces.
  virtual ChunkFormat encoded_format() const = 0;

  /// The complete settings, as they are written into the metadata of a new array.
  virtual Json configuration() const = 0;

  /// The result lies in `out`, or in `decoded` itself.
  virtual ByteSpan encode(ByteSpan decoded, CodecOutput& out) const = 0;

  /// The result lies in `out` or in `encoded.all()`; the caller checks its size. Throws
  /// `CorruptChunkError` for bytes that no encoder would write.
  virtual ByteSpan decode(CodecInput& encoded, CodecOutput& out) const = 0;

  /// Just the `wanted` bytes of a chunk that decodes to `size`. Override this if it is less work
  /// than `decode`, and still check sizes, headers and any stored checksum.
  virtual ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                                std::uint64_t size) const;

  /// Whether the codec must stay off the workers of the CPU pool, as Python code must.
  virtual bool needs_calling_thread() const { return false; }
};

enum class CodecKind : std::uint8_t { kArrayToArray, kArrayToBytes, kBytesToBytes };

struct CodecContext {
  /// What the codec is given to encode.
  const ChunkFormat& decoded;
  /// The settings: an object, without v2's `id`.
  const Json& configuration;
  /// In format 2, codecs of any kind come in any order, and see only bytes.
  int zarr_format = 3;
  /// Whether the array is being created. What is accepted in a file may be refused in a new one.
  bool creating = false;
};

struct CodecDefinition {
  CodecKind kind = CodecKind::kBytesToBytes;
  /// Throws `MetadataError` for wrong settings, and `UnsupportedError` for those it cannot honour.
  std::function<std::unique_ptr<Codec>(const CodecContext&)> make;
};

/// `name` is the v3 name; the v2 codec `x` is `numcodecs.x`. Replaces a codec of that name.
BLAZARR_API void register_codec(std::string name, CodecDefinition definition);

}  // namespace blazarr
