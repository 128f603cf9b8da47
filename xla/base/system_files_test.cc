#include "xla/base/system_files.h"

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/base/available_memory.h"
#include "xla/base/processor_count.h"

namespace kiln {
namespace {

constexpr int64_t kMiB = 1 << 20;

class SystemFilesTest : public testing::Test {
 protected:
  void Write(const std::string& path, const absl::AlphaNum& text) {
    std::filesystem::create_directories(std::filesystem::path(files_.root + path).parent_path());
    std::ofstream(files_.root + path) << text.Piece() << "\n";
  }
  void TearDown() override { std::filesystem::remove_all(files_.root); }

  const SystemFiles files_{absl::StrCat(testing::TempDir(), "/system", getpid())};
};

TEST_F(SystemFilesTest, TheTightestCpuQuotaCounts) {
  Write("/sys/fs/cgroup/pod/cpu.max", "250000 100000");
  Write("/sys/fs/cgroup/pod/job/cpu.max", "800000 100000");
  Write("/sys/fs/cgroup/free/cpu.max", "max 100000");
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", 50000);
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", 100000);
  Write("/proc/self/cgroup", "0::/pod/job");
  EXPECT_EQ(CgroupProcessorQuota(files_), 3);
  Write("/proc/self/cgroup", "0::/free");
  EXPECT_EQ(CgroupProcessorQuota(files_), std::nullopt);
  Write("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/absent");
  EXPECT_EQ(AvailableProcessors(files_), 1);
}

TEST_F(SystemFilesTest, TheAffinityMaskCounts) {
  std::jthread([&] {
    cpu_set_t mask;
    ASSERT_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(AvailableProcessors(files_), CPU_COUNT(&mask));
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(AvailableProcessors(files_), 1);
  }).join();
}

TEST_F(SystemFilesTest, RoomIsWhatIsFreeLessWhatIsYetToBeWritten) {
  Write("/proc/meminfo", "MemTotal: 9999999 kB\nMemAvailable:  1024000 kB\nSwapFree:  102400 kB");
  Write("/proc/self/status", "RssAnon:\t  51200 kB\nVmSwap:\t  10240 kB");
  EXPECT_EQ(MeasureRoom(/*held=*/0, files_), 1100 * kMiB);
  EXPECT_EQ(MeasureRoom(/*held=*/260 * kMiB, files_), 900 * kMiB);
}

TEST_F(SystemFilesTest, ACgroupOfEitherVersionBoundsTheRoom) {
  Write("/proc/meminfo", "MemAvailable:  1024000 kB\nSwapFree:  102400 kB");
  Write("/proc/self/cgroup", "0::/pod/job");
  Write("/sys/fs/cgroup/pod/job/memory.max", "max");
  Write("/sys/fs/cgroup/pod/memory.max", 500 * kMiB);
  Write("/sys/fs/cgroup/pod/memory.current", 400 * kMiB);
  Write("/sys/fs/cgroup/pod/memory.stat",
        absl::StrCat("inactive_file ", 20 * kMiB, "\nactive_file ", 3 * kMiB));
  EXPECT_EQ(MeasureRoom(0, files_), 223 * kMiB);
  Write("/sys/fs/cgroup/pod/memory.swap.max", 0);
  EXPECT_EQ(MeasureRoom(0, files_), 123 * kMiB);

  Write("/proc/self/cgroup", "4:memory:/job");
  Write("/sys/fs/cgroup/memory/memory.limit_in_bytes", 9223372036854771712);
  Write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", 300 * kMiB);
  Write("/sys/fs/cgroup/memory/job/memory.usage_in_bytes", 100 * kMiB);
  Write("/sys/fs/cgroup/memory/job/memory.memsw.limit_in_bytes", 310 * kMiB);
  Write("/sys/fs/cgroup/memory/job/memory.memsw.usage_in_bytes", 100 * kMiB);
  Write("/sys/fs/cgroup/memory/job/memory.stat", absl::StrCat("total_inactive_file ", kMiB));
  EXPECT_EQ(MeasureRoom(0, files_), 211 * kMiB);
}

}  // namespace
}  // namespace kiln
