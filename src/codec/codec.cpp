#include "blazarr/codec.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/chain.h"

namespace blazarr {

ChunkFormat ChunkFormat::array(DataType dtype, Shape shape, std::string fill_value) {
  const auto size = checked_product(shape, static_cast<std::int64_t>(dtype.size()));
  if (!size) throw LimitError(fmt::format("a chunk of shape {} is too large", format_shape(shape)));
  return {.dtype = std::move(dtype),
          .shape = std::move(shape),
          .fill_value = std::move(fill_value),
          .size = *size,
          .max_size = static_cast<std::uint64_t>(*size)};
}

ChunkFormat ChunkFormat::exactly(std::uint64_t size) {
  ChunkFormat format = at_most(size);
  format.size = size;
  return format;
}

ChunkFormat ChunkFormat::at_most(std::uint64_t max_size) {
  return {.dtype = DataType::of<std::uint8_t>(), .max_size = max_size};
}

ByteSpan Codec::decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                             std::uint64_t size) const {
  const ByteSpan whole = decode(encoded, out);
  check_decoded_size(whole.size(), size);
  return whole.subspan(wanted.offset, wanted.size);
}

}  // namespace blazarr
