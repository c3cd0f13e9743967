// What the machine lets this process use.
#pragma once

#include <cstdint>

namespace blazarr {

// The cores that this process may use, by its affinity and its cgroup quota.
int available_cores();

// How many files and sockets this process may have open.
std::uint64_t open_file_limit();

// How much the whole machine has written and not yet sent to a disk. `UINT64_MAX` if unknown.
std::uint64_t dirty_bytes();

#ifdef __aarch64__
// Only the kernel can tell which instructions an Arm processor has.
bool has_arm_crc32();
#endif

}  // namespace blazarr
