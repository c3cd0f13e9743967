// `vlen-utf8`, `vlen-bytes` and `vlen-array`: the number of items, then each item's length and
// bytes. Numbers are little-endian and 32 bits wide.
#include <fmt/format.h>

#include <limits>

#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "format/data_type_json.h"
#include "format/object_type.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

using Length = std::uint32_t;
constexpr std::uint64_t kMaxLength = std::numeric_limits<Length>::max();

// Takes lengths and items off the front of a chunk.
class ItemReader {
 public:
  explicit ItemReader(ByteSpan bytes) : rest_(bytes) {}

  Length length() { return load_le<Length>(take(sizeof(Length)).data()); }
  std::string_view item() { return text_of(take(length())); }
  std::size_t left() const { return rest_.size(); }

 private:
  ByteSpan take(std::size_t size) {
    if (size > rest_.size()) throw CorruptChunkError("the chunk ends before its last item");
    const ByteSpan taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  ByteSpan rest_;
};

class Vlen final : public Codec {
 public:
  Vlen(const CodecContext& context, DataType::Kind item_kind)
      : count_(context.decoded.max_size / kViewSize),
        is_text_(item_kind == DataType::Kind::kString ||
                 context.decoded.dtype.kind() == DataType::Kind::kString) {
    const DataType& dtype = context.decoded.dtype;
    if (!dtype.has_variable_size() || (context.creating && dtype.kind() != item_kind)) {
      throw MetadataError(fmt::format("cannot store elements of type {}", dtype.name()));
    }
    if (item_kind == DataType::Kind::kObject) {
      const DataType unit = array_item_type(dtype);
      unit_ = unit.size();
      configuration_.set("dtype", data_type_to_json(unit, 2));
    }
    if (count_ > kMaxLength) {
      throw LimitError(fmt::format("a chunk has {} items; the most is {}", count_, kMaxLength));
    }
  }

  ChunkFormat encoded_format() const override { return ChunkFormat::at_most(max_size_); }
  Json configuration() const override { return configuration_; }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    const MutableByteSpan encoded = out.reserve(checked_size(decoded));
    store_le(encoded.data(), static_cast<Length>(count_));
    std::byte* next = encoded.data() + sizeof(Length);
    for (std::size_t i = 0; i < count_; ++i) {
      const std::string_view item = item_at(decoded, i);
      store_le(next, static_cast<Length>(item.size()));
      copy_bytes(bytes_of(item), next + sizeof(Length));
      next += sizeof(Length) + item.size();
    }
    return encoded;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    return decode_range(encoded, out, {.offset = 0, .size = count_ * kViewSize}, 0);
  }

  ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                        std::uint64_t /*size*/) const override {
    ItemReader reader(encoded.all());
    check_count(reader);
    const MutableByteSpan views = out.reserve(wanted.size);
    const std::size_t first = wanted.offset / kViewSize;
    const std::size_t end = wanted.end() / kViewSize;
    for (std::size_t i = 0; i < count_; ++i) {
      const std::string_view item = reader.item();
      if (i < first || i >= end) continue;
      if (is_text_ && !is_valid_utf8(item)) {
        throw CorruptChunkError(fmt::format("item {} is not valid UTF-8", i));
      }
      if (unit_ > 1 && item.size() % unit_ != 0) {
        throw CorruptChunkError(fmt::format("item {} is not whole elements", i));
      }
      store_le(views.data() + (i - first) * kViewSize, item);
    }
    if (reader.left() != 0) {
      throw CorruptChunkError(fmt::format("{} bytes follow the last item", reader.left()));
    }
    return views;
  }

 private:
  static std::string_view item_at(ByteSpan views, std::size_t index) {
    return load_le<std::string_view>(views.data() + index * kViewSize);
  }

  // Returns the encoded size, and refuses items that could not be read back.
  std::uint64_t checked_size(ByteSpan decoded) const {
    std::uint64_t size = sizeof(Length);
    for (std::size_t i = 0; i < count_; ++i) {
      const std::string_view item = item_at(decoded, i);
      if (item.size() > kMaxLength) {
        throw LimitError(
            fmt::format("an item has {} bytes; the most is {}", item.size(), kMaxLength));
      }
      size += sizeof(Length) + item.size();
      if (size > max_size_) {
        throw LimitError(fmt::format("the items of a chunk take more than max_chunk_bytes ({})",
                                     format_size(max_size_)));
      }
      if (is_text_ && !is_valid_utf8(item)) throw ArgumentError("a string is not valid UTF-8");
      if (unit_ > 1 && item.size() % unit_ != 0)
        throw ArgumentError("an array is not whole elements");
    }
    return size;
  }

  // This runs before any allocation, so that a short chunk cannot claim much memory.
  void check_count(ItemReader& reader) const {
    const Length count = reader.length();
    if (count != count_) {
      throw CorruptChunkError(fmt::format("the chunk has {} items, not {}", count, count_));
    }
    if (reader.left() / sizeof(Length) < count) {
      throw CorruptChunkError(fmt::format("the chunk is too short for {} items", count));
    }
  }

  std::uint64_t count_;
  std::uint64_t max_size_ = setting::max_chunk_bytes();
  bool is_text_;
  // An item's size is a multiple of this.
  std::size_t unit_ = 1;
  Json configuration_ = Json::object();
};

}  // namespace

std::unique_ptr<Codec> make_vlen_array(const CodecContext& context) {
  return std::make_unique<Vlen>(context, DataType::Kind::kObject);
}

std::unique_ptr<Codec> make_vlen_bytes(const CodecContext& context) {
  return std::make_unique<Vlen>(context, DataType::Kind::kBytes);
}

std::unique_ptr<Codec> make_vlen_utf8(const CodecContext& context) {
  return std::make_unique<Vlen>(context, DataType::Kind::kString);
}

}  // namespace blazarr
