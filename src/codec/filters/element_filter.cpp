#include "codec/filters/element_filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/codec_settings.h"
#include "format/data_type_json.h"
#include "format/fill_value.h"
#include "kernel/convert.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

using Kind = DataType::Kind;

bool holds_integers(const DataType& type) { return is_integer(type) || is_time(type); }

bool can_be_viewed_as(const DataType& actual, const DataType& named) {
  return actual == named ||
         (holds_integers(actual) && holds_integers(named) && actual.size() == named.size());
}

ChunkFormat format_of_bytes(const ChunkFormat& decoded, const FilterTypes& types) {
  if (decoded.size && *decoded.size % types.decoded.size() != 0) {
    throw MetadataError(fmt::format("a chunk of {} bytes is not whole elements of type {}",
                                    *decoded.size, types.decoded.name()));
  }
  const std::uint64_t size =
      saturating_multiply(decoded.max_size / types.decoded.size(), types.encoded.size());
  // Widening filters in a row must not raise the bound on what a compressor may produce.
  const std::uint64_t limit = std::max(decoded.max_size, setting::max_chunk_bytes());
  ChunkFormat format =
      decoded.size ? ChunkFormat::exactly(size) : ChunkFormat::at_most(std::min(size, limit));
  format.dtype = types.encoded;
  return format;
}

ChunkFormat format_of_array(const ChunkFormat& decoded, const FilterTypes& types) {
  std::string fill(types.encoded.size(), '\0');
  if (decoded.fill_value.size() == types.decoded.size()) {
    Conversion(types.decoded, types.encoded)
        .apply(bytes_of(decoded.fill_value), reinterpret_cast<std::byte*>(fill.data()));
  }
  return ChunkFormat::array(types.encoded, decoded.shape, std::move(fill));
}

}  // namespace

FilterTypes FilterTypes::from_settings(const CodecContext& context,
                                       std::string_view decoded_setting,
                                       std::string_view encoded_setting) {
  const DataType& actual = context.decoded.dtype;
  const DataType decoded = type_setting(context, decoded_setting, actual);
  if (context.zarr_format != 2 && !can_be_viewed_as(actual, decoded)) {
    CodecSettings(context).refuse(decoded_setting, "the type of the elements, " + actual.name());
  }
  return {.decoded = decoded, .encoded = type_setting(context, encoded_setting, decoded)};
}

Json FilterTypes::added_to(Json settings) const {
  settings.set("dtype", data_type_to_json(decoded, 2));
  settings.set("astype", data_type_to_json(encoded, 2));
  return settings;
}

void FilterTypes::require(std::initializer_list<Kind> kinds) const {
  for (const DataType* type : {&decoded, &encoded}) {
    if (std::ranges::find(kinds, type->kind()) == kinds.end()) {
      throw UnsupportedError(fmt::format("the type {} is not supported", type->name()));
    }
  }
}

DataType type_setting(const CodecContext& context, std::string_view name,
                      const DataType& fallback) {
  const CodecSettings settings(context);
  if (settings.find(name) == nullptr) return fallback;
  const DataType type = DataType::parse(settings.text(name));
  return context.zarr_format == 2 ? type : type.with_byte_order(std::endian::native);
}

void require_fixed_size_elements(const CodecContext& context) {
  if (context.decoded.dtype.has_variable_size()) {
    throw MetadataError("cannot filter elements of type " + context.decoded.dtype.name());
  }
}

void refuse_other_settings(const CodecContext& context,
                           std::initializer_list<std::string_view> known) {
  const Json::Object* members = context.configuration.if_object();
  if (members == nullptr) return;
  for (const auto& [name, value] : *members) {
    if (std::ranges::find(known, name) == known.end()) {
      throw MetadataError(fmt::format("there is no setting '{}'", name));
    }
  }
}

ElementFilter::ElementFilter(const CodecContext& context, FilterTypes types)
    : types_(std::move(types)) {
  require_fixed_size_elements(context);
  if (types_.decoded.size() == 0 || types_.encoded.size() == 0) {
    throw MetadataError("cannot filter elements of no size");
  }
  encoded_format_ = context.zarr_format == 2 ? format_of_bytes(context.decoded, types_)
                                             : format_of_array(context.decoded, types_);
}

void ElementFilter::encode_fill_value(const CodecContext& context) {
  if (context.decoded.fill_value.size() != types_.decoded.size()) return;
  encoded_format_.fill_value.resize(types_.encoded.size());
  try {
    encode_elements(bytes_of(context.decoded.fill_value),
                    reinterpret_cast<std::byte*>(encoded_format_.fill_value.data()));
  } catch (const ArgumentError& error) {
    throw MetadataError("cannot encode fill_value: " + error.cause());
  }
}

ByteSpan ElementFilter::encode(ByteSpan decoded, CodecOutput& out) const {
  if (decoded.size() % types_.decoded.size() != 0) {
    throw ArgumentError(fmt::format("{} bytes are not whole elements of type {}", decoded.size(),
                                    types_.decoded.name()));
  }
  const std::uint64_t size = decoded.size() / types_.decoded.size() * types_.encoded.size();
  if (size > encoded_format_.max_size) throw LimitError("a filtered chunk is over max_chunk_bytes");
  const MutableByteSpan encoded = out.reserve(size);
  encode_elements(decoded, encoded.data());
  return encoded;
}

void ElementFilter::check_encoded(ByteSpan decoded, ByteSpan encoded, IsPadding is_padding) const {
  Scratch scratch;
  const MutableByteSpan restored = scratch.reserve(decoded.size());
  decode_elements(encoded, restored.data());
  const std::optional<std::size_t> lost = find_lost_element(
      types_.decoded, tolerance().value_or(Tolerance()), decoded, restored, is_padding);
  if (!lost) return;
  const auto show = [&](ByteSpan elements) {
    const Json value =
        element_to_json(text_of(elements.subspan(*lost, types_.decoded.size())), types_.decoded, 2);
    return value.if_string() != nullptr ? *value.if_string() : value.dump();
  };
  throw ArgumentError(fmt::format(
      "{} cannot be stored as {}{}: it would be read as {}", show(decoded), types_.encoded.name(),
      is_cumulative() ? " after the elements before it, fill values included" : "",
      show(restored)));
}

ByteSpan ElementFilter::decode(CodecInput& encoded, CodecOutput& out) const {
  if (encoded.size() % types_.encoded.size() != 0) {
    throw CorruptChunkError(fmt::format("{} bytes are not whole elements of type {}",
                                        encoded.size(), types_.encoded.name()));
  }
  return decode_into(encoded.all(), out);
}

ByteSpan ElementFilter::decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                                     std::uint64_t size) const {
  const std::size_t unit = types_.decoded.size();
  if (is_cumulative() || encoded_format_.size != encoded.size() || wanted.offset % unit != 0 ||
      wanted.size % unit != 0) {
    return Codec::decode_range(encoded, out, wanted, size);
  }
  const ByteRange needed = {.offset = wanted.offset / unit * types_.encoded.size(),
                            .size = wanted.size / unit * types_.encoded.size()};
  if (const std::optional<ByteSpan> bytes = encoded.in_memory()) {
    return decode_into(bytes->subspan(needed.offset, needed.size), out);
  }
  Scratch buffer;
  return decode_into(encoded.fetch(needed.offset, buffer.reserve(needed.size)), out);
}

ByteSpan ElementFilter::decode_into(ByteSpan encoded, CodecOutput& out) const {
  const MutableByteSpan decoded =
      out.reserve(encoded.size() / types_.encoded.size() * types_.decoded.size());
  decode_elements(encoded, decoded.data());
  return decoded;
}

}  // namespace blazarr
