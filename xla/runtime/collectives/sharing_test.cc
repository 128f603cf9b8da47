#include "xla/runtime/collectives/sharing.h"

#include "gtest/gtest.h"

namespace kiln::collectives {
namespace {

bool Gains(int64_t flops, int64_t tasks, int threads) {
  proto::Program program;
  program.set_partition_count(4);
  proto::Thunk thunk;
  thunk.set_flops(flops);
  thunk.mutable_kernel()->set_tasks(tasks);
  return GainsFromRunningSideBySide({&thunk}, program, threads);
}

TEST(SharingTest, DevicesRunSideBySideOnlyIfOneCannotUseTheThreads) {
  EXPECT_FALSE(Gains(1 << 30, 8, 2));
  EXPECT_TRUE(Gains(1 << 30, 8, 64));
  EXPECT_TRUE(Gains(1 << 30, 1, 2));
  EXPECT_FALSE(Gains(100, 1, 2));
}

}  // namespace
}  // namespace kiln::collectives
