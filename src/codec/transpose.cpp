// `transpose`: reorders a chunk's axes.
#include <algorithm>
#include <numeric>

#include "codec/builtin.h"
#include "codec/chain.h"
#include "codec/codec_settings.h"
#include "codec/structural_codecs.h"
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
