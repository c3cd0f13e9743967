// The settings in force, cheap enough to ask for once per chunk.
#pragma once

#include <cstdint>
#include <string_view>

#include "blazarr/runtime.h"

namespace blazarr::setting {

int threads();
std::uint64_t memory();
bool durable();
bool locking();
std::uint64_t max_chunk_bytes();
GpuDecode gpu_decode();
std::uint64_t gpu_memory();

// The names are "checked", "always" and "never". Any other throws `ArgumentError`.
GpuDecode parse_gpu_decode(std::string_view text);
std::string_view name_of(GpuDecode choice);

}  // namespace blazarr::setting
