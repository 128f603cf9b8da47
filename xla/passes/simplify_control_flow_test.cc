#include "xla/passes/simplify_control_flow.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

std::string Simplified(std::string_view lines) {
  return FormulaAfter(SimplifyControlFlow, absl::StrCat(R"(
    more { p = pred[] parameter(0)  x = f32[4] parameter(1)  w = f32[4] parameter(2)  go = and(p, p) }
    step { p = pred[] parameter(0)  x = f32[4] parameter(1)  w = f32[4] parameter(2)  q = not(p)  y = add(x, w)  t = tuple(q, y, w) }
    first { x = f32[4] parameter(0)  n = negate(x)  t = tuple(n, x) }
    last { x = f32[4] parameter(0)  n = abs(x)  t = tuple(n, x) }
    main {
      p = pred[] parameter(0)  x = f32[4] parameter(1)  s = f32[] parameter(2)  i = s32[] parameter(3)
      k = f32[] constant(7)  splat = f32[4] broadcast(k), dimensions={}  spread = f32[4] broadcast(s), dimensions={}
      )",
                                                        lines, "\n}"));
}

std::string LoopResult(std::string_view carries, int index) {
  return Simplified(absl::StrCat(
      "t = tuple(", carries,
      ")  loop = while(t), condition=more, body=step  r = get-tuple-element(loop), index=", index));
}

TEST(SimplifyControlFlowTest, BypassesALoopForWhatItHandsOn) {
  EXPECT_EQ(LoopResult("p, splat, x", 2), "p1");
}

TEST(SimplifyControlFlowTest, SinksOnlyCarriesThatStayTheSame) {
  EXPECT_EQ(LoopResult("p, splat, splat", 1), "while(p0, 7, 7){and(p0, p0)}{not(p0), add(p1, 7), 7}.1");
  EXPECT_EQ(
      LoopResult("p, x, spread", 1),
      "while(p0, p1, broadcast(p2), p2){and(p0, p0)}{not(p0), add(p1, broadcast(p3)), broadcast(p3), p3}.1");
}

TEST(SimplifyControlFlowTest, InlinesAKnownBranch) {
  EXPECT_EQ(Simplified("n = s32[] constant(0)  r = conditional(n, x, x), branch_computations={first, last}"),
            "negate(p1), p1");
  EXPECT_EQ(Simplified("n = s32[] constant(-1)  r = conditional(n, x, x), branch_computations={first, last}"),
            "abs(p1), p1");
}

TEST(SimplifyControlFlowTest, BypassesAConditionalForWhatEveryBranchHandsOn) {
  EXPECT_EQ(Simplified("r = conditional(i, x, x), branch_computations={first, last}"),
            "conditional(p3, p1){negate(p0), p0}{abs(p0), p0}.0, p1");
}

}  // namespace
}  // namespace kiln
