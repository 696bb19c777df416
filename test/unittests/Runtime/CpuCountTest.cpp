// Tests of the default number of threads.

#include "OS/Linux/CpuCount.h"
#include "OS/System.h"
#include "TemporaryFolder.h"

#include <gtest/gtest.h>

#include <climits>
#include <thread>

using namespace dlc::runtime::os;

TEST(CpuCount, FollowsAffinity) {
  std::thread([] {
    cpu_set_t mask = {};
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(countUsableCores(), 1);
  }).join();
}

TEST(CpuCount, TakesTheTightestAncestorInVersion2) {
  dlc::TemporaryFolder root;
  EXPECT_EQ(readCgroupCpuLimit(root.path.c_str()), INT_MAX);
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(readCgroupCpuLimit(root.path.c_str()), INT_MAX);
  root.write("sys/fs/cgroup/a/cpu.max", "350000 100000\n");
  EXPECT_EQ(readCgroupCpuLimit(root.path.c_str()), 3);
  root.write("sys/fs/cgroup/a/b/cpu.max", "20000 100000\n");
  EXPECT_EQ(readCgroupCpuLimit(root.path.c_str()), 1);
}

TEST(CpuCount, FindsAContainersGroupInVersion1) {
  dlc::TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n0::/");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(readCgroupCpuLimit(root.path.c_str()), INT_MAX);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(readCgroupCpuLimit(root.path.c_str()), 2);
}

TEST(CpuCount, CountsTheThreadsOfACoreOnce) {
  dlc::TemporaryFolder root;
  cpu_set_t mask = {};
  for (int cpu : {0, 1, 2, 5})
    CPU_SET(cpu, &mask);
  EXPECT_EQ(countCores(root.path.c_str(), {&mask, 1}), 4);
  for (auto [cpu, siblings] : {std::pair("0", "0,2\n"),
                               {"1", "1,3\n"},
                               {"2", "0,2\n"},
                               {"5", "4-5\n"}})
    root.write(std::string("sys/devices/system/cpu/cpu") + cpu +
                   "/topology/thread_siblings_list",
               siblings);
  EXPECT_EQ(countCores(root.path.c_str(), {&mask, 1}), 3);
}
