// The settings in force, cheap enough to ask for once per chunk.
#pragma once

#include <cstdint>
#include <string_view>

#include "blazarr/runtime.h"

namespace blazarr::setting {

// The budget of a process that has that many cores and bytes of memory.
std::uint64_t default_memory(int cores, std::uint64_t machine_bytes);

int threads();
// Whether the user has set `threads`, which makes it a hard limit.
bool limits_threads();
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
