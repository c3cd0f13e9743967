// The settings in force, cheap enough to ask for once per chunk.
#pragma once

#include <cstdint>

namespace blazarr::setting {

int threads();
std::uint64_t memory();
bool durable();
bool locking();
std::uint64_t max_chunk_bytes();

}  // namespace blazarr::setting
