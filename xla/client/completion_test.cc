#include "xla/client/completion.h"

#include "gtest/gtest.h"

namespace kiln::client {
namespace {

TEST(CompletionTest, ALongChainFinishesWithoutDeepRecursion) {
  const Completion first = Completion::Pending();
  Completion last = first;
  for (int i = 0; i < 200'000; ++i) {
    const Completion next = Completion::Pending();
    last.OnReady([next](const absl::Status& status) { next.Finish(status); });
    last = next;
  }
  first.Finish(absl::CancelledError("the first"));
  ASSERT_TRUE(last.IsReady());
  EXPECT_EQ(last.Wait().message(), "the first");
}

}  // namespace
}  // namespace kiln::client
