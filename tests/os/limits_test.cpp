#include "os/limits.h"

#include <gtest/gtest.h>

#include <fstream>

#include "base/arithmetic.h"
#include "os/paths.h"
#include "os/process.h"

namespace blazarr {
namespace {

class Cgroup : public testing::Test {
 protected:
  ~Cgroup() override { remove_tree(root); }

  void put(const std::string& file, const char* text) const {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  }

  std::filesystem::path root = temporary_folder() + "/blazarr-" + random_token();
};

TEST_F(Cgroup, Version2TakesTheTightestAncestor) {
  put("proc/self/cgroup", "0::/slurm/job/step");
  put("sys/fs/cgroup/slurm/job/cpu.max", "350000 100000");
  put("sys/fs/cgroup/slurm/job/memory.max", "8589934592");
  put("sys/fs/cgroup/slurm/job/step/cpu.max", "max 100000");
  put("sys/fs/cgroup/slurm/job/step/memory.max", "max");
  EXPECT_EQ(cgroup_limits(root).cores, 4U);
  EXPECT_EQ(cgroup_limits(root).memory, 8 * kGiB);
}

TEST_F(Cgroup, Version1IsFoundOnAHostAndInAContainer) {
  put("proc/self/cgroup", "7:memory:/job\n3:cpuacct,cpu:/docker/hidden\n1:name=systemd:/");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "1073741824");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(cgroup_limits(root).cores, 2U);
  EXPECT_EQ(cgroup_limits(root).memory, kGiB);
}

TEST_F(Cgroup, NoFilesSetNoLimit) {
  EXPECT_EQ(cgroup_limits(root).cores, UINT64_MAX);
  EXPECT_EQ(cgroup_limits(root).memory, UINT64_MAX);
}

}  // namespace
}  // namespace blazarr
