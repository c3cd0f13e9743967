// `bytes`: stores the elements in a given byte order.
#include <fmt/format.h>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/chain.h"
#include "codec/codec_settings.h"
#include "codec/structural_codecs.h"

namespace blazarr {

BytesCodec::BytesCodec(ChunkFormat decoded, DataType stored)
    : encoded_(std::move(decoded)),
      swap_(encoded_.dtype, stored),
      has_byte_order_(stored.with_byte_order(std::endian::big) !=
                      stored.with_byte_order(std::endian::little)),
      big_endian_(stored != stored.with_byte_order(std::endian::little)) {
  encoded_.dtype = std::move(stored);
}

ChunkFormat BytesCodec::encoded_format() const { return encoded_; }

Json BytesCodec::configuration() const {
  if (!has_byte_order_) return Json::object();
  return Json::object({{"endian", big_endian_ ? "big" : "little"}});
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

}  // namespace blazarr
