// What the machine lets this process use.
#pragma once

#include <cstdint>
#include <filesystem>

namespace blazarr {

// The cores that this process may use, by its affinity and its cgroup quota.
int available_cores();

// The machine's memory, or the limit of this process's cgroup if that is less.
std::uint64_t available_memory();

struct CgroupLimits {
  std::uint64_t cores = UINT64_MAX;
  std::uint64_t memory = UINT64_MAX;
};

// The tightest limits of this process's cgroup and its ancestors, in version 1 or 2. `root` is the
// folder that holds proc/ and sys/.
CgroupLimits cgroup_limits(const std::filesystem::path& root = "/");

// How many files and sockets this process may have open.
std::uint64_t open_file_limit();

// How much the whole machine has written and not yet sent to a disk. `UINT64_MAX` if unknown.
std::uint64_t dirty_bytes();

#ifdef __aarch64__
// Only the kernel can tell which instructions an Arm processor has.
bool has_arm_crc32();
#endif

}  // namespace blazarr
