#include "os/limits.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace blazarr {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<int>::max();

std::int64_t cores_in_affinity() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::thread::hardware_concurrency();
}

std::int64_t cores_for_quota(std::int64_t quota, std::int64_t period) {
  return quota > 0 && period > 0 ? ceil_divide(quota, period) : kUnlimited;
}

// In cgroup v2, every ancestor of the process's group may have a quota.
std::int64_t cores_in_cgroup_v2() {
  std::ifstream groups("/proc/self/cgroup");
  std::string line;
  while (std::getline(groups, line) && !line.starts_with("0::")) {
  }
  std::int64_t cores = kUnlimited;
  std::filesystem::path group = line.starts_with("0::/") ? line.substr(4) : "";
  for (;; group = group.parent_path()) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream("/sys/fs/cgroup" / group / "cpu.max") >> quota >> period;
    cores = std::min(cores, cores_for_quota(quota, period));
    if (!group.has_relative_path()) return cores;
  }
}

std::int64_t cores_in_cgroup_v1() {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  return cores_for_quota(quota, period);
}

}  // namespace

int available_cores() {
  static constinit std::atomic<int> known;
  if (known == 0) {
    const auto cores = std::min({cores_in_affinity(), cores_in_cgroup_v2(), cores_in_cgroup_v1()});
    known = static_cast<int>(std::max<std::int64_t>(cores, 1));
  }
  return known;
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
