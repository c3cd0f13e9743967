// The settings in force, cheap enough to ask for once per chunk.
#pragma once

#include <cstdint>

namespace blazarr::setting {

// The cores that this process may use, by its affinity and its cgroup quota.
int available_cores();

int threads();
std::uint64_t memory();
bool durable();
bool locking();
std::uint64_t max_chunk_bytes();

}  // namespace blazarr::setting
