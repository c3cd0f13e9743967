// A faster way through dense zstd frames: those made of very many short matches, as measured
// numbers give. It can also stop inside a block. Everything else, and every verdict on a damaged
// frame, is left to libzstd.
#pragma once

#include "blazarr/codec.h"

namespace blazarr::zstd {

// Decodes one frame that fills `room` exactly. With less than that for `enough`, it may stop once
// that many bytes are there, and then checks nothing further. False if the frame is not dense, or
// anything is amiss: `room` may then hold any bytes.
bool decode_if_dense(const CodecInput& encoded, MutableByteSpan room, std::size_t enough);

}  // namespace blazarr::zstd
