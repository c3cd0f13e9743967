#include "codec/structural_codecs.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/chain.h"
#include "codec/codec_settings.h"
#include "kernel/copy.h"

namespace blazarr {
namespace {

// The encoded chunk is the `chunk` side, and the decoded one the `user` side.
Piece transposition(const ChunkFormat& decoded, std::span<const std::size_t> order) {
  const auto item_size = static_cast<std::int64_t>(decoded.dtype.size());
  return box_piece(decoded.shape, dense_strides(decoded.shape, item_size, order),
                   dense_strides(decoded.shape, item_size), decoded.dtype.size());
}

}  // namespace

BytesCodec::BytesCodec(ChunkFormat decoded, DataType stored)
    : encoded_(std::move(decoded)), swap_(encoded_.dtype, stored) {
  encoded_.dtype = std::move(stored);
}

ChunkFormat BytesCodec::encoded_format() const { return encoded_; }

Json BytesCodec::configuration() const {
  const DataType& stored = encoded_.dtype;
  const DataType little = stored.with_byte_order(std::endian::little);
  if (little == stored.with_byte_order(std::endian::big)) return Json::object();
  return Json::object({{"endian", stored == little ? "little" : "big"}});
}

ByteSpan BytesCodec::encode(ByteSpan decoded, CodecOutput& out) const {
  if (changes_nothing()) return decoded;
  const MutableByteSpan swapped = out.reserve(decoded.size());
  swap_.apply(decoded, swapped.data());
  return swapped;
}

ByteSpan BytesCodec::decode(CodecInput& encoded, CodecOutput& out) const {
  return decode_range(encoded, out, {.offset = 0, .size = encoded_.max_size}, encoded_.max_size);
}

ByteSpan BytesCodec::decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                                  std::uint64_t size) const {
  check_decoded_size(encoded.size(), size);
  const MutableByteSpan buffer = out.reserve(wanted.size);
  const ByteSpan stored = encoded.fetch(wanted.offset, buffer);
  if (changes_nothing()) return stored;
  swap_.apply(stored, buffer.data());
  return buffer;
}

std::unique_ptr<Codec> make_bytes_codec(const CodecContext& context) {
  const DataType& dtype = context.decoded.dtype;
  if (dtype.has_variable_size()) {
    throw MetadataError(fmt::format("it cannot store elements of type {}", dtype.name()));
  }
  const bool big = CodecSettings(context).choice("endian", {"little", "big"}, 0) == 1;
  return std::make_unique<BytesCodec>(
      context.decoded, dtype.with_byte_order(big ? std::endian::big : std::endian::little));
}

ChunkFormat TransposeCodec::encoded_format() const {
  ChunkFormat encoded = decoded_;
  for (std::size_t i = 0; i < order_.size(); ++i) encoded.shape[i] = decoded_.shape[order_[i]];
  return encoded;
}

Json TransposeCodec::configuration() const {
  return Json::object({{"order", Json::array({order_.begin(), order_.end()})}});
}

ByteSpan TransposeCodec::encode(ByteSpan decoded, CodecOutput& out) const {
  const MutableByteSpan encoded = out.reserve(decoded.size());
  copy_to_chunk(transposition(decoded_, order_), decoded.data(), encoded.data());
  return encoded;
}

ByteSpan TransposeCodec::decode(CodecInput& encoded, CodecOutput& out) const {
  check_decoded_size(encoded.size(), decoded_.max_size);
  const MutableByteSpan decoded = out.reserve(decoded_.max_size);
  copy_to_user(transposition(decoded_, order_), encoded.all().data(), decoded.data());
  return decoded;
}

std::unique_ptr<Codec> make_transpose_codec(const CodecContext& context) {
  const CodecSettings settings(context);
  std::vector<std::size_t> order(context.decoded.shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (settings.require("order").if_string() != nullptr) {
    if (settings.choice("order", {"C", "F"}) == 1) std::ranges::reverse(order);
  } else {
    const Shape given = settings.integers("order", 0, kMaxRank);
    const std::vector<std::size_t> axes(given.begin(), given.end());
    if (!std::ranges::is_permutation(axes, order)) settings.refuse("order", "each axis once");
    order = axes;
  }
  return std::make_unique<TransposeCodec>(context.decoded, std::move(order));
}

}  // namespace blazarr
