#include "xla/base/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "xla/base/float_control.h"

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

}  // namespace
}  // namespace kiln
