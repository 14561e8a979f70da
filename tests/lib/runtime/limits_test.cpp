// Containers' limits are read from the files of either version of control groups.
#include <gradus/lib/runtime/system.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <omp.h>

#include <cmath>
#include <map>

namespace gradus::test {
namespace {

/// The limits of a process in `groups`, with these files under /sys/fs/cgroup.
os::Limits limits_from(const std::string& groups, const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  const auto put = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    root.write(name, text + "\n");
  };
  put("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) put("sys/fs/cgroup/" + name, text);
  return os::cgroup_limits(root.path());
}

TEST(Cgroups, Version2InAContainer) {
  const os::Limits limits = limits_from("0::/", {{"cpu.max", "250000 100000"}, {"memory.max", "536870912"}});
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.bytes, 536870912);
}

TEST(Cgroups, TheTightestOfTheEnclosingGroupsHolds) {
  const os::Limits limits = limits_from("0::/pods/pod/job", {{"pods/cpu.max", "800000 100000"},
                                                             {"pods/pod/cpu.max", "200000 50000"},
                                                             {"pods/pod/job/cpu.max", "max 100000"},
                                                             {"pods/memory.max", "1000"},
                                                             {"pods/pod/job/memory.max", "2000"},
                                                             {"pods/other/memory.max", "10"}});
  EXPECT_EQ(limits.cores, 4);
  EXPECT_EQ(limits.bytes, 1000);
}

TEST(Cgroups, Version1FromTheHostAndFromInside) {
  for (const std::string group : {"/docker/abc/", "/"}) {
    const os::Limits limits = limits_from("9:name=systemd:/\n4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
                                          {{join("cpu,cpuacct", group, "cpu.cfs_quota_us"), "300000"},
                                           {join("cpu,cpuacct", group, "cpu.cfs_period_us"), "100000"},
                                           {join("memory", group, "memory.limit_in_bytes"), "8589934592"}});
    EXPECT_EQ(limits.cores, 3);
    EXPECT_EQ(limits.bytes, 8589934592);
  }
}

TEST(Cgroups, NoLimitAndNonsenseLimitNothing) {
  for (const os::Limits limits :
       {limits_from("0::/", {{"cpu.max", "max 100000"}, {"memory.max", "max"}}),
        limits_from("1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
        limits_from("0::/", {{"cpu.max", "5 0"}, {"memory.max", ""}}), limits_from("nonsense", {}),
        os::cgroup_limits(TemporaryFolder().path())}) {
    EXPECT_TRUE(std::isinf(limits.cores));
    EXPECT_TRUE(std::isinf(limits.bytes));
  }
}

// The test cores_under_proc_bind runs this with the main thread bound to one core.
TEST(AllowedCores, DoNotShrinkWhenOpenMPBindsTheCaller) {
  const int cores = omp_get_num_procs();
#pragma omp parallel num_threads(1)
  EXPECT_EQ(omp_get_num_threads(), 1);  // LLVM's runtime binds at the first region.
  EXPECT_EQ(std::ssize(os::allowed_cores()), cores);
}

TEST(MemoryGuard, CountsAllBlocksTogether) {
  const std::size_t bytes = os::memory_limit() / 5 * 3;
  const pool::Scratch<char> untouched(static_cast<int64_t>(bytes));
  EXPECT_FAILS(pool::allocate(bytes), "out of memory");
}

}  // namespace
}  // namespace gradus::test
