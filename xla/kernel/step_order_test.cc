#include "xla/kernel/step_order.h"

#include "gtest/gtest.h"

namespace kiln {
namespace {

TEST(StepOrderTest, AStepMovesAheadWithWhatItDependsOn) {
  StepOrder order({Step::Copy(0, 1), Step::Copy(0, 2), Step::Copy(2, 3)});
  EXPECT_TRUE(order.TryOrder({2}, 0));
  EXPECT_EQ(order.position(1), 0);
  EXPECT_EQ(order.position(2), 1);
  EXPECT_EQ(order.position(0), 2);
  EXPECT_FALSE(order.TryOrder({0}, 1));  // That would now be a cycle.
}

TEST(StepOrderTest, AWriterStaysAfterTheReadersOfTheOldContents) {
  StepOrder order({Step::Copy(0, 1), Step::Copy(2, 0)});
  EXPECT_FALSE(order.TryOrder({1}, 0));
}

TEST(StepOrderTest, StepsMergeUnlessAThirdLiesBetweenThem) {
  StepOrder order({Step::Copy(0, 1), Step::Copy(1, 2), Step::Copy(2, 3)});
  EXPECT_FALSE(order.CanMerge(0, 2));
  order.Merge(0, 1);
  EXPECT_TRUE(order.CanMerge(0, 2));
}

}  // namespace
}  // namespace kiln
