#include "xla/passes/inline_calls.h"

#include "absl/strings/str_cat.h"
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

TEST(InlineCallsTest, HandsOnResultsThroughDeepCalls) {
  std::string text =
      "f0 { x = f32[] parameter(0)  y = f32[] parameter(1)  z = negate(x)  r = tuple(y, z) }\n";
  for (int i = 1; i < 100; ++i) {
    absl::StrAppend(&text, "f", i,
                    " { x = f32[] parameter(0)  y = f32[] parameter(1)  r = call(y, x), to_apply=f", i - 1,
                    " }\n");
  }
  EXPECT_EQ(FormulaAfter(InlineCalls, text), "p0, negate(p1)");
}

}  // namespace
}  // namespace kiln
