#include "xla/passes/inline_calls.h"

#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

TEST(InlineCallsTest, GivesEachCopyItsOwnRegions) {
  EXPECT_EQ(FormulaAfter(InlineCalls, R"(
    max { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }
    combine { a = f32[] parameter(0)  b = f32[] parameter(1)  c = call(b, a), to_apply=max }
    largest { x = f32[4] parameter(0)  s = f32[] parameter(1)  r = reduce(x, s), dimensions={0}, to_apply=combine }
    main { x = f32[4] parameter(0)  s = f32[] parameter(1)  a = call(x, s), to_apply=largest  b = call(x, a), to_apply=largest })"),
            "reduce(p0, reduce(p0, p1){maximum(p1, p0)}){maximum(p1, p0)}");
}

}  // namespace
}  // namespace kiln
