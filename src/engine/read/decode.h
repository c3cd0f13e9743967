// Decoding a chunk, as a profile counts it.
#pragma once

#include "codec/chain.h"

namespace blazarr {

// As `CodecChain::decode`.
ByteSpan decode_range(const CodecChain& chain, CodecInput& encoded, ByteRange wanted,
                      std::byte* destination, ChainScratch& scratch);

// The whole chunk, wherever it ends up.
ByteSpan decode_whole(const CodecChain& chain, CodecInput& encoded, ChainScratch& scratch);

// The whole chunk, in `chunk`.
void decode_into(const CodecChain& chain, CodecInput& encoded, MutableByteSpan chunk,
                 ChainScratch& scratch);

}  // namespace blazarr
