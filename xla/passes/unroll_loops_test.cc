#include "xla/passes/unroll_loops.h"

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

using testing::StartsWith;

std::string Unrolled(std::string_view first, std::string_view test, std::string_view work = "negate(x)") {
  constexpr std::string_view kLoop = R"(
    more { i = s8[] parameter(0)  x = f32[2,2] parameter(1)  n = s8[] constant(3)  go = compare(i, n), direction=$test }
    step { i = s8[] parameter(0)  x = f32[2,2] parameter(1)  d = s8[] constant(1)  j = add(i, d)  y = $work  t = tuple(j, y) }
    main {
      x = f32[2,2] parameter(0)  n = s8[] parameter(1)  i = s8[] $first  t = tuple(i, x)
      loop = while(t), condition=more, body=step  r = get-tuple-element(loop), index=1
    })";
  return FormulaAfter(UnrollLoops,
                      absl::StrReplaceAll(kLoop, {{"$first", first}, {"$test", test}, {"$work", work}}));
}

TEST(UnrollLoopsTest, CountsTrips) {
  EXPECT_EQ(Unrolled("constant(3)", "LT"), "p0");
  EXPECT_EQ(Unrolled("constant(1)", "LT"), "negate(negate(p0))");
  EXPECT_EQ(Unrolled("constant(1)", "LE"), "negate(negate(negate(p0)))");
  EXPECT_EQ(Unrolled("constant(126)", "GT"), "negate(negate(p0))");  // Ends by overflowing.
}

TEST(UnrollLoopsTest, LeavesLongAndUnknownLoops) {
  EXPECT_THAT(Unrolled("constant(-20)", "LT"), StartsWith("while"));
  EXPECT_THAT(Unrolled("sign(n)", "LT"), StartsWith("while"));
}

TEST(UnrollLoopsTest, InlinesAHeavyBodyOnlyForOneTrip) {
  constexpr std::string_view kDot = "f32[2,2] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
  EXPECT_EQ(Unrolled("constant(2)", "LT", kDot), "dot(p0, p0)");
  EXPECT_THAT(Unrolled("constant(1)", "LT", kDot), StartsWith("while"));
}

}  // namespace
}  // namespace kiln
