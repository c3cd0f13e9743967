// Codecs that store a 32-bit checksum, little-endian, before or after the bytes.
#pragma once

#include <functional>
#include <memory>

#include "blazarr/codec.h"

namespace blazarr {

enum class ChecksumLocation : std::uint8_t { kStart, kEnd };

using ChecksumFunction = std::function<std::uint32_t(ByteSpan)>;

std::unique_ptr<Codec> make_checksum(const CodecContext& context, ChecksumFunction function,
                                     ChecksumLocation location,
                                     Json configuration = Json::object());

}  // namespace blazarr
