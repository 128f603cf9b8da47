#include "xla/base/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "xla/base/float_control.h"
#include "xla/base/processor_count.h"

namespace kiln {
namespace {

using std::chrono_literals::operator""ms;

// Runs `action` on every thread of the pool: no task ends before all have begun.
void OnEveryThread(absl::FunctionRef<void(int64_t)> action) {
  std::atomic<int> arrived = 0;
  ParallelFor(ThreadCount(), [&](int64_t task) {
    for (++arrived; arrived < ThreadCount();) std::this_thread::yield();
    action(task);
  });
}

TEST(ThreadPoolTest, RunsEachTaskOnce) {
  for (int count = 0; count < 200; ++count) {
    std::vector<int> runs(count);
    ParallelFor(count, [&](int64_t task) { ++runs[task]; });
    ASSERT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(ThreadPoolTest, WakesSleepersAndWaitsForSlowTasks) {
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(2ms);
    std::atomic<int> finished = 0;
    OnEveryThread([&](int64_t task) {
      if (task > 0) std::this_thread::sleep_for(3ms);
      ++finished;
    });
    EXPECT_EQ(finished, ThreadCount());
  }
}

TEST(ThreadPoolTest, ServesNestedAndConcurrentCallers) {
  std::atomic<int64_t> sum = 0;
  const auto call = [&] {
    for (int round = 0; round < 500; ++round) {
      ParallelFor(3,
                  [&](int64_t outer) { ParallelFor(4, [&](int64_t inner) { sum += 4 * outer + inner; }); });
    }
  };
  {
    const std::jthread first(call), second(call), third(call);
  }
  EXPECT_EQ(sum, 3 * 500 * 66);
}

TEST(ThreadPoolTest, WorkersTakeOnTheFloatingPointState) {
  const auto expect_everywhere = [](FloatControl control) {
    OnEveryThread([&](int64_t) { EXPECT_EQ(CurrentFloatControl(), control); });
  };
  const FloatControl original = CurrentFloatControl();
  {
    const ScopedFloatControl scope(FloatControl::kProgram);
    expect_everywhere(FloatControl::kProgram);
  }
  expect_everywhere(original);
}

TEST(ThreadPoolTest, AForkedChildHasWorkersOfItsOwn) {
  OnEveryThread([](int64_t) {});
  const pid_t child = fork();
  if (child == 0) {
    std::atomic<int> finished = 0;
    OnEveryThread([&](int64_t) { ++finished; });
    _exit(finished == ThreadCount() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ProcessorCountTest, TakesTheTightestCgroupQuota) {
  const std::string mount = testing::TempDir() + "/cgroup";
  const auto write = [&](const std::string& folder, const std::string& name, const std::string& text) {
    std::filesystem::create_directories(mount + folder);
    std::ofstream(mount + folder + "/" + name) << text << "\n";
  };
  write("/pod", "cpu.max", "250000 100000");
  write("/pod/job", "cpu.max", "800000 100000");
  write("/free", "cpu.max", "max 100000");
  write("/cpu,cpuacct", "cpu.cfs_quota_us", "50000");
  write("/cpu,cpuacct", "cpu.cfs_period_us", "100000");
  EXPECT_EQ(CgroupProcessorQuota("0::/pod/job\n", mount), 3);
  EXPECT_EQ(CgroupProcessorQuota("0::/free\n", mount), std::nullopt);
  EXPECT_EQ(CgroupProcessorQuota("5:cpuset:/\n4:cpu,cpuacct:/absent\n", mount), 1);
}

}  // namespace
}  // namespace kiln
