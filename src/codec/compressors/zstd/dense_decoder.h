// A faster decoder for dense zstd frames: those with very many short matches, as measured numbers
// give. It can also stop inside a block. libzstd decodes all other frames, and reports all damage.
#pragma once

#include "blazarr/codec.h"

namespace blazarr::zstd {

// Decodes one frame that fills `buffer` exactly. If `enough` is smaller, decoding may stop after
// that many bytes, and the rest is not checked. Returns false if the frame is not dense or looks
// wrong, and `buffer` may then hold anything.
bool decode_if_dense(const CodecInput& encoded, MutableByteSpan buffer, std::size_t enough);

}  // namespace blazarr::zstd
