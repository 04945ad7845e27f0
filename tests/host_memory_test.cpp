#include "kernels/simt/host_memory.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace warpline::test {
namespace {

TEST(HostMemory, IsTheLeastOfTheMachinesAndEachGroups) {
  const auto root = std::filesystem::temp_directory_path() / ("warpline-memory-" + std::to_string(getpid()));
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("proc/meminfo", "MemTotal: 99 kB\nMemFree: 1 kB\nMemAvailable: 8 kB\n");
  write("proc/self/cgroup", "4:memory:/old\n0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(simt::free_host_memory(root), 8192);
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "file 3000\nanon 1000\n");
  EXPECT_EQ(simt::free_host_memory(root), 4000);
  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "700\n");
  write("sys/fs/cgroup/memory/old/memory.stat", "total_rss 800\n");
  EXPECT_EQ(simt::free_host_memory(root), 0);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace warpline::test
