#include "xla/passes/hoist_loop_invariants.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

using testing::StartsWith;

// `work` makes an f32[4,4] y from the carry x and the invariants w and v.
std::string Hoisted(std::string_view work) {
  constexpr std::string_view kParameters =
      "p = pred[] parameter(0)  x = f32[4,4] parameter(1)  w = f32[4,4] parameter(2)  v = bf16[4,4] "
      "parameter(3)\n";
  return FormulaAfter(
      HoistLoopInvariants,
      absl::StrCat("more {", kParameters, "go = and(p, p) }", "step {", kParameters, work,
                   "\n q = not(p)  z = add(x, y)  t = tuple(q, z, w, v) }", "main {", kParameters,
                   "t = tuple(p, x, w, v)  loop = while(t), condition=more, body=step",
                   "  r = get-tuple-element(loop), index=1 }"));
}

TEST(HoistLoopInvariantsTest, HoistsRealWork) {
  EXPECT_EQ(Hoisted("y = transpose(w), dimensions={1,0}"),
            "while(p0, p1, p2, p3, transpose(p2)){and(p0, p0)}{not(p0), add(p1, p4), p2, p3, p4}.1");
  EXPECT_THAT(Hoisted("a = f32[4,4] convert(v)  y = multiply(a, w)"),
              StartsWith("while(p0, p1, p2, p3, multiply(convert(p3), p2))"));
}

TEST(HoistLoopInvariantsTest, LeavesWhatVariesIsFreeOrGrows) {
  constexpr char kUnchanged[] = "while(p0, p1, p2, p3){";
  EXPECT_THAT(Hoisted("y = multiply(x, w)"), StartsWith(kUnchanged));
  EXPECT_THAT(Hoisted("y = reverse(w), dimensions={0}"), StartsWith(kUnchanged));
  EXPECT_THAT(Hoisted("y = f32[4,4] convert(v)"), StartsWith(kUnchanged));
  EXPECT_THAT(Hoisted("n = f32[4,4] iota(), iota_dimension=0  y = add(n, n)"), StartsWith(kUnchanged));
}

}  // namespace
}  // namespace kiln
