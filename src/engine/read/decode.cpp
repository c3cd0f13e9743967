#include "engine/read/decode.h"

#include "base/bytes.h"

namespace blazarr {

ByteSpan decode_range(const CodecChain& chain, CodecInput& encoded, ByteRange wanted,
                      std::byte* destination, ChainScratch& scratch) {
  const trace::Span span(trace::Stage::kDecode);
  // A compressor may stop early, but how much that saves it does not say.
  trace::count(trace::Counter::kBytesDecoded,
               chain.is_uncompressed() ? wanted.size : chain.decoded_format().max_size);
  return chain.decode(encoded, wanted, destination, scratch);
}

ByteSpan decode_whole(const CodecChain& chain, CodecInput& encoded, ChainScratch& scratch) {
  trace::count(trace::Counter::kChunksDecoded);
  return decode_range(chain, encoded, {.size = chain.decoded_format().max_size}, nullptr, scratch);
}

void decode_into(const CodecChain& chain, CodecInput& encoded, MutableByteSpan chunk,
                 ChainScratch& scratch) {
  trace::count(trace::Counter::kChunksDecoded);
  const ByteSpan decoded =
      decode_range(chain, encoded, {.size = chunk.size()}, chunk.data(), scratch);
  if (decoded.data() != chunk.data()) copy_bytes(decoded, chunk.data());
}

}  // namespace blazarr
