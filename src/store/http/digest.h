// Hashes, from libcrypto. They are returned as raw bytes.
#pragma once

#include <string>
#include <string_view>

#include "store/http/message.h"

namespace blazarr::remote {

std::string sha256(const Body& body);
inline std::string sha256(std::string_view text) { return sha256(Body::of(text)); }
std::string hmac_sha256(std::string_view key, std::string_view text);
std::string md5(const Body& body);
inline std::string md5(std::string_view text) { return md5(Body::of(text)); }
std::string sha1(std::string_view text);

// Signs with RS256. Throws `StoreError` unless `pem` is a private key.
std::string rsa_sha256(std::string_view pem, std::string_view text);

// Two lower-case hexadecimal digits for each byte.
std::string hex(std::string_view bytes);

}  // namespace blazarr::remote
