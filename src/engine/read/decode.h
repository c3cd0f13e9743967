// Decodes a chunk, and counts that work in the profile.
#pragma once

#include "codec/chain.h"

namespace blazarr {

// As `CodecChain::decode`.
ByteSpan decode_range(const CodecChain& chain, CodecInput& encoded, ByteRange wanted,
                      std::byte* destination, ChainScratch& scratch);

// Decodes the whole chunk, into whatever memory the chain chooses.
ByteSpan decode_whole(const CodecChain& chain, CodecInput& encoded, ChainScratch& scratch);

// Decodes the whole chunk into `chunk`.
void decode_into(const CodecChain& chain, CodecInput& encoded, MutableByteSpan chunk,
                 ChainScratch& scratch);

}  // namespace blazarr
