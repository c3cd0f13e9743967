// `numcodecs.categorize`: stores a string's place among the labels, from 1. Any other number stands
// for the empty string.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/chain.h"
#include "codec/codec_settings.h"
#include "codec/elements.h"
#include "codec/filters/element_filter.h"
#include "format/fill_value.h"
#include "format/json_fields.h"
#include "kernel/convert.h"

namespace blazarr {
namespace {

using Kind = DataType::Kind;

// The type of the decoded elements: strings of fixed length, or objects.
DataType decoded_type(const CodecContext& context) {
  const DataType& actual = context.decoded.dtype;
  const bool is_named = actual.kind() != Kind::kObject;
  if (is_named) require_fixed_size_elements(context);
  const DataType type = is_named ? FilterTypes::from_settings(context).decoded : actual;
  if (is_named && type.kind() != Kind::kFixedUtf32) {
    CodecSettings(context).refuse("dtype", "a type of strings");
  }
  if (!context.decoded.size || *context.decoded.size % type.size() != 0) {
    throw MetadataError("cannot categorize bytes that are not whole elements");
  }
  return type;
}

DataType code_type(const CodecContext& context) {
  DataType type = type_setting(context, "astype", DataType::of<std::uint8_t>());
  const CodecSettings settings(context);
  if (!is_integer(type) && !is_float(type)) settings.refuse("astype", "a type of numbers");
  return type;
}

class Categorize final : public Codec, public NarrowingCodec {
 public:
  explicit Categorize(const CodecContext& context)
      : labels_(CodecSettings(context).require("labels")),
        decoded_(decoded_type(context)),
        encoded_(code_type(context)),
        count_(context.decoded.max_size / decoded_.size()),
        shape_(context.zarr_format == 2 ? Shape{static_cast<std::int64_t>(count_)}
                                        : context.decoded.shape),
        store_(DataType::of<std::uint64_t>(), encoded_),
        load_(encoded_, DataType::of<std::uint64_t>()) {
    elements_.push_back(to_element(""));
    for (const Json& label : as_list(labels_, "labels")) {
      elements_.push_back(to_element(as_string(label, "labels")));
    }
    for (std::size_t code = 0; code < elements_.size(); ++code) codes_[elements_[code]] = code;
  }

  ChunkFormat encoded_format() const override {
    return ChunkFormat::array(encoded_, shape_, std::string(encoded_.size(), '\0'));
  }

  Json configuration() const override {
    return FilterTypes{decoded_, encoded_}.added_to(Json::object({{"labels", labels_}}));
  }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    std::vector<std::uint64_t> codes(count_);
    for (std::size_t i = 0; i < count_; ++i) {
      const auto found = codes_.find(element_at(decoded, i));
      if (found != codes_.end()) codes[i] = found->second;
    }
    const MutableByteSpan encoded = out.reserve(count_ * encoded_.size());
    store_.apply(std::as_bytes(std::span(codes)), encoded.data());
    return encoded;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    check_decoded_size(encoded.size(), count_ * encoded_.size());
    const std::vector<std::uint64_t> codes = load_codes(encoded.all());
    const MutableByteSpan decoded = out.reserve(count_ * decoded_.size());
    // The views may outlive this codec, so each label that is used goes into the pool.
    std::unordered_map<std::uint64_t, std::string_view> kept;
    for (std::size_t i = 0; i < count_; ++i) {
      const std::string& element = elements_[codes[i]];
      std::byte* const to = &decoded[i * decoded_.size()];
      if (!decoded_.has_variable_size()) {
        copy_bytes(bytes_of(element), to);
        continue;
      }
      const auto [place, is_new] = kept.try_emplace(codes[i]);
      if (is_new) place->second = keep_string(element, out.strings());
      store_le(to, place->second);
    }
    return decoded;
  }

  bool can_lose_values() const override { return true; }

  void check_encoded(ByteSpan decoded, ByteSpan encoded, IsPadding is_padding) const override {
    const std::vector<std::uint64_t> codes = load_codes(encoded);
    for (std::size_t i = 0; i < count_; ++i) {
      const std::string_view element = element_at(decoded, i);
      if (element == elements_[codes[i]] || is_padding(i * decoded_.size())) continue;
      const std::string text = printable(*element_to_json(element, decoded_).if_string());
      throw ArgumentError(fmt::format("'{:.80}' is not among the labels that {} can number", text,
                                      encoded_.name()));
    }
  }

 private:
  // As in NumPy, a label that is too long for the type is cut.
  std::string to_element(const std::string& label) const {
    if (decoded_.has_variable_size()) return element_from_json(label, decoded_, "labels");
    return element_from_json(to_utf8(to_utf32(label).substr(0, decoded_.size() / 4)), decoded_,
                             "labels");
  }

  std::string_view element_at(ByteSpan decoded, std::size_t index) const {
    const ByteSpan element = decoded.subspan(index * decoded_.size(), decoded_.size());
    return decoded_.has_variable_size() ? load_le<std::string_view>(element.data())
                                        : text_of(element);
  }

  std::vector<std::uint64_t> load_codes(ByteSpan encoded) const {
    std::vector<std::uint64_t> codes(count_);
    load_.apply(encoded, std::as_writable_bytes(std::span(codes)).data());
    std::ranges::replace_if(codes, [&](std::uint64_t code) { return code >= elements_.size(); }, 0);
    return codes;
  }

  Json labels_;
  DataType decoded_;
  DataType encoded_;
  std::size_t count_;
  Shape shape_;
  Conversion store_;
  Conversion load_;
  // The element for each code, and the code for each element.
  std::vector<std::string> elements_;
  std::unordered_map<std::string_view, std::uint64_t> codes_;
};

}  // namespace

std::unique_ptr<Codec> make_categorize(const CodecContext& context) {
  return std::make_unique<Categorize>(context);
}

}  // namespace blazarr
