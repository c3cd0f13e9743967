// `numcodecs.json2` and `numcodecs.msgpack2` on arrays of objects. A chunk is one list: the
// elements, nested as NumPy's `tolist` nests them, then the type's name, and then the shape.
#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/inline_vector.h"
#include "base/json_limits.h"
#include "base/msgpack.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/elements.h"
#include "format/json_fields.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// The type and the shape follow the elements.
constexpr std::int64_t kTrailerItems = 2;

[[noreturn]] void refuse_nesting() {
  throw CorruptChunkError("the chunk is not lists of the shape that it states");
}

// Stores a view at the start of `views`, and moves past it.
void put_view(MutableByteSpan& views, std::string_view item) {
  store_le(views.data(), item);
  views = views.subspan(kViewSize);
}

class ObjectLists : public Codec {
 public:
  ChunkFormat encoded_format() const final { return ChunkFormat::at_most(max_size_); }
  Json configuration() const final { return configuration_; }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const final {
    std::string text;
    append_lists(text, decoded, shape_, true);
    const MutableByteSpan buffer = out.reserve(text.size());
    copy_bytes(bytes_of(text), buffer.data());
    return buffer;
  }

 protected:
  explicit ObjectLists(const CodecContext& context)
      : shape_(context.decoded.shape.empty() ? Shape{1} : context.decoded.shape),
        configuration_(context.configuration) {
    if (std::ranges::max(shape_) > UINT32_MAX - kTrailerItems) {
      throw LimitError(fmt::format("a chunk of shape {} is too large", format_shape(shape_)));
    }
  }

  std::size_t rank() const { return shape_.size(); }

  // The shape by which the stored lists nest. It need only have as many elements as the chunk.
  Shape stated_shape(const Json& stated) const {
    Shape shape;
    if (stated.if_array() == nullptr || stated.if_array()->size() > kMaxRank) refuse_nesting();
    for (const Json& edge : *stated.if_array()) shape.push_back(edge.to_int().value_or(0));
    if (shape.empty()) shape = {1};
    if (std::ranges::min(shape) < 1 || checked_product(shape) != product(shape_)) {
      throw CorruptChunkError(
          fmt::format("the chunk has the shape {}, not {}", excerpt(stated), format_shape(shape_)));
    }
    return shape;
  }

  // Each element takes a byte at least, so a short chunk cannot claim much memory.
  MutableByteSpan reserve_views(CodecInput& encoded, CodecOutput& out) const {
    if (std::cmp_less(encoded.size(), product(shape_))) refuse_nesting();
    return out.reserve(product(shape_) * kViewSize);
  }

  virtual std::string list_start(std::int64_t count) const = 0;
  virtual std::string_view separator() const = 0;
  virtual std::string_view list_end() const = 0;
  virtual std::string serialize(const Json& value) const = 0;
  // Throws `ArgumentError` unless `element` is one value.
  virtual std::string serialize_element(std::string_view element) const = 0;

 private:
  void append_lists(std::string& text, ByteSpan views, DimsView shape, bool is_outermost) const {
    if (shape.empty()) {
      const auto element = load_le<std::string_view>(views.data());
      text += element.empty() ? serialize(Json()) : serialize_element(element);
      return;
    }
    text += list_start(shape[0] + (is_outermost ? kTrailerItems : 0));
    const std::size_t step = views.size() / shape[0];
    for (std::size_t at = 0; at < views.size(); at += step) {
      if (at > 0) text += separator();
      append_lists(text, views.subspan(at, step), shape.subspan(1), false);
    }
    if (is_outermost) {
      text.append(separator()).append(serialize("|O"));
      text.append(separator()).append(serialize(shape_to_json(shape)));
    }
    text += list_end();
    if (text.size() > max_size_) {
      throw LimitError(fmt::format("the items of a chunk take more than max_chunk_bytes ({})",
                                   format_size(max_size_)));
    }
  }

  // This is {1} for a chunk with no axes, whose MessagePack numcodecs could not otherwise read.
  Shape shape_;
  Json configuration_;
  std::uint64_t max_size_ = setting::max_chunk_bytes();
};

class JsonLists final : public ObjectLists {
 public:
  explicit JsonLists(const CodecContext& context) : ObjectLists(context) {
    const std::string encoding = CodecSettings(context).text("encoding", "utf-8");
    for (const std::string_view known : {"utf-8", "utf8", "UTF-8", "UTF8", "ascii"}) {
      if (encoding == known) return;
    }
    refuse_unsupported("encoding of json2", encoding);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    const Json chunk = parse<CorruptChunkError>(text_of(encoded.all()));
    const Json::Array* items = chunk.if_array();
    if (items == nullptr || std::ssize(*items) <= kTrailerItems) refuse_nesting();
    const Shape shape = stated_shape(items->back());
    const MutableByteSpan views = reserve_views(encoded, out);
    MutableByteSpan unfilled = views;
    take_elements(std::span(*items).first(items->size() - kTrailerItems), shape, unfilled,
                  out.strings());
    return views;
  }

 private:
  template <class Failure>
  static Json parse(std::string_view text) {
    try {
      return Json::parse(text);
    } catch (const MetadataError& error) {
      throw Failure(error.cause());
    }
  }

  static void take_elements(std::span<const Json> items, DimsView shape, MutableByteSpan& views,
                            StringPool& pool) {
    if (std::ssize(items) != shape[0]) refuse_nesting();
    for (const Json& item : items) {
      if (shape.size() > 1) {
        if (item.if_array() == nullptr) refuse_nesting();
        take_elements(*item.if_array(), shape.subspan(1), views, pool);
        continue;
      }
      put_view(views, keep_string(item.dump_ascii(), pool));
    }
  }

  std::string list_start(std::int64_t /*count*/) const override { return "["; }
  std::string_view separator() const override { return ","; }
  std::string_view list_end() const override { return "]"; }
  std::string serialize(const Json& value) const override { return value.dump_ascii(); }

  // An element must be shallow enough to be read back from inside the chunk's own lists.
  static void check_depth(const Json& value, std::size_t depth) {
    if (const Json::Array* items = value.if_array()) {
      check_json_depth(depth + 1);
      for (const Json& item : *items) check_depth(item, depth + 1);
    } else if (const Json::Object* members = value.if_object()) {
      check_json_depth(depth + 1);
      for (const Json::Member& member : *members) check_depth(member.second, depth + 1);
    }
  }

  std::string serialize_element(std::string_view element) const override {
    const Json value = parse<ArgumentError>(element);
    check_depth(value, rank());
    return value.dump_ascii();
  }
};

class MsgpackLists final : public ObjectLists {
 public:
  explicit MsgpackLists(const CodecContext& context) : ObjectLists(context) {}

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    std::string_view items = text_of(encoded.all());
    const std::uint64_t count = msgpack::take_list_header(items).value_or(0);
    std::string_view rest = items;
    std::string_view last;
    for (std::uint64_t i = 0; i < count; ++i) last = take_item(rest);
    if (!rest.empty()) throw CorruptChunkError("bytes follow the last item");
    const Shape shape = stated_shape(msgpack::to_json(last).value_or(Json()));
    if (std::cmp_not_equal(count, shape[0] + kTrailerItems)) refuse_nesting();
    const MutableByteSpan views = reserve_views(encoded, out);
    MutableByteSpan unfilled = views;
    take_elements(items, shape, unfilled);
    return views;
  }

 private:
  static std::string_view take_item(std::string_view& bytes) {
    const std::optional<std::string_view> item = msgpack::take_item(bytes);
    if (!item) throw CorruptChunkError("the data is damaged or truncated");
    return *item;
  }

  // The caller has already taken this list's header.
  static void take_elements(std::string_view& bytes, DimsView shape, MutableByteSpan& views) {
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      if (shape.size() == 1) {
        put_view(views, take_item(bytes));
        continue;
      }
      if (std::cmp_not_equal(msgpack::take_list_header(bytes).value_or(0), shape[1])) {
        refuse_nesting();
      }
      take_elements(bytes, shape.subspan(1), views);
    }
  }

  std::string list_start(std::int64_t count) const override {
    return msgpack::list_header(static_cast<std::uint32_t>(count));
  }
  std::string_view separator() const override { return {}; }
  std::string_view list_end() const override { return {}; }
  std::string serialize(const Json& value) const override { return msgpack::from_json(value); }

  std::string serialize_element(std::string_view element) const override {
    std::string_view rest = element;
    if (!msgpack::take_item(rest) || !rest.empty()) {
      throw ArgumentError("an element is not one item of MessagePack");
    }
    return std::string(element);
  }
};

}  // namespace

std::unique_ptr<Codec> make_json_lists(const CodecContext& context) {
  return std::make_unique<JsonLists>(context);
}

std::unique_ptr<Codec> make_msgpack_lists(const CodecContext& context) {
  return std::make_unique<MsgpackLists>(context);
}

}  // namespace blazarr
