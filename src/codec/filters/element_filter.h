// What the filters that turn each element into one other element have in common.
#pragma once

#include <initializer_list>
#include <string_view>

#include "blazarr/codec.h"
#include "codec/filters/round_trip.h"

namespace blazarr {

// The type of the elements before and after encoding.
struct FilterTypes {
  DataType decoded;
  DataType encoded;

  // Reads the types from a numcodecs filter's settings. In format 2 they say how to interpret the
  // bytes. In format 3 the elements are in native byte order, and must be of the named type.
  static FilterTypes from_settings(const CodecContext& context,
                                   std::string_view decoded_setting = "dtype",
                                   std::string_view encoded_setting = "astype");

  // `settings`, followed by the two types as `dtype` and `astype`.
  Json added_to(Json settings) const;

  // Throws `UnsupportedError` unless both types are of these kinds.
  void require(std::initializer_list<DataType::Kind> kinds) const;
};

// The type that a setting names with a NumPy string. In format 3 it is in native byte order.
DataType type_setting(const CodecContext& context, std::string_view name, const DataType& fallback);

// Throws `MetadataError` if the elements vary in size: in memory those are pointers.
void require_fixed_size_elements(const CodecContext& context);

// Throws `MetadataError` if there is a setting that is not among `known`.
void refuse_other_settings(const CodecContext& context,
                           std::initializer_list<std::string_view> known);

class ElementFilter : public Codec, public NarrowingCodec {
 public:
  ChunkFormat encoded_format() const final { return encoded_format_; }
  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const final;
  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override;
  ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                        std::uint64_t size) const override;
  bool can_lose_values() const final { return tolerance().has_value(); }
  void check_encoded(ByteSpan decoded, ByteSpan encoded, IsPadding is_padding) const final;

 protected:
  // By default the fill value is encoded with a plain cast, as zarr-python does for the numcodecs
  // filters. The encoded fill value matters when a later sharding codec leaves out a chunk.
  ElementFilter(const CodecContext& context, FilterTypes types);

  const FilterTypes& types() const { return types_; }

  // Encodes the fill value like any element. Throws `MetadataError` if that fails.
  void encode_fill_value(const CodecContext& context);

  // Throws `ArgumentError` for a value that cannot be stored.
  virtual void encode_elements(ByteSpan decoded, std::byte* encoded) const = 0;
  virtual void decode_elements(ByteSpan encoded, std::byte* decoded) const = 0;

  // How close a decoded value must be to the original. Nothing if no check is needed, because every
  // value survives or `encode_elements` checks them itself.
  virtual std::optional<Tolerance> tolerance() const { return {}; }

  // Whether decoding an element needs the elements before it.
  virtual bool is_cumulative() const { return false; }

 private:
  ByteSpan decode_into(ByteSpan encoded, CodecOutput& out) const;

  FilterTypes types_;
  ChunkFormat encoded_format_;
};

}  // namespace blazarr
