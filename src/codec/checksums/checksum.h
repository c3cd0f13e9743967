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

// For the codecs whose `location` setting can move the checksum from its usual place.
std::unique_ptr<Codec> make_movable_checksum(const CodecContext& context, ChecksumFunction function,
                                             ChecksumLocation usual);

std::unique_ptr<Codec> make_adler32(const CodecContext& context);
std::unique_ptr<Codec> make_crc32(const CodecContext& context);
std::unique_ptr<Codec> make_crc32c(const CodecContext& context);
std::unique_ptr<Codec> make_numcodecs_crc32c(const CodecContext& context);
std::unique_ptr<Codec> make_fletcher32(const CodecContext& context);
std::unique_ptr<Codec> make_jenkins_lookup3(const CodecContext& context);

}  // namespace blazarr
