#include "os/limits.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"
#include "base/ascii.h"

namespace blazarr {
namespace {

namespace fs = std::filesystem;

std::uint64_t cores_in_affinity() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::thread::hardware_concurrency();
}

// A file that is absent, or says "max" or -1, sets no limit.
void apply_group(const fs::path& folder, CgroupLimits& limits) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) {
    limits.cores = std::min<std::uint64_t>(limits.cores, ceil_divide(quota, period));
  }
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    std::int64_t bytes = 0;
    std::ifstream(folder / name) >> bytes;
    if (bytes > 0) limits.memory = std::min<std::uint64_t>(limits.memory, bytes);
  }
}

}  // namespace

CgroupLimits cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "number:controllers:path". Version 2 has one, without controllers.
  for (std::string line; std::getline(groups, line);) {
    std::string_view rest = line;
    take_until(rest, ':');
    const std::string names = "," + std::string(take_until(rest, ':')) + ",";
    const char* folder = names == ",," ? "" : nullptr;
    for (const char* name : {"cpu", "memory"}) {
      if (names.find("," + std::string(name) + ",") != std::string::npos) folder = name;
    }
    if (folder == nullptr) continue;
    // In a container, only the top of the path is there.
    for (fs::path group = fs::path(rest).relative_path();; group = group.parent_path()) {
      apply_group(root / "sys/fs/cgroup" / folder / group, limits);
      if (group.empty()) break;
    }
  }
  return limits;
}

int available_cores() {
  static constinit std::atomic<int> known;
  if (known == 0) {
    known = std::max(static_cast<int>(std::min(cores_in_affinity(), cgroup_limits().cores)), 1);
  }
  return known;
}

std::uint64_t available_memory() {
  const std::uint64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(installed, cgroup_limits().memory);
}

std::uint64_t open_file_limit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

std::uint64_t dirty_bytes() {
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word;) {
    if (std::uint64_t size = 0; word == "Dirty:" && memory >> size) return size * kKiB;
  }
  return UINT64_MAX;
}

#ifdef __aarch64__
bool has_arm_crc32() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
#endif

}  // namespace blazarr
