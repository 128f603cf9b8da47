#include "xla/fusion/lowering.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/fusion/canonicalize_reductions.h"
#include "xla/fusion/testing/lowered.h"
#include "xla/hlo/text.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(LoweringTest, MovingElementsIsArithmeticOnIndices) {
  EXPECT_EQ(Lowered(R"(ENTRY main {
      x = f32[6,8] parameter(0)
      t = transpose(x), dimensions={1,0}
      s = slice(t), slice={[1:8:2], [0:6]}
      zero = f32[] constant(0)
      p = pad(s, zero), padding=0_0x1_0 })")
                .Text(),
            R"(
kernel {
  map i0 < 4, i1 < 7 {
    %0 = 0 <= i1 - 1 < 6
    %1 = a0[2*i0 + 8*i1 - 7 if %0]
    %2 = f32 select %0, %1, f32(0)
    a1[7*i0 + i1] = %2
  }
}
a2 = copy a1
)");
}

TEST(LoweringTest, ACostlyValueUnderABroadcastIsStored) {
  EXPECT_THAT(Lowered(R"(ENTRY main {
      x = f32[10] parameter(0)
      e = exponential(x)
      b = f32[7,10] broadcast(e), dimensions={1} })")
                  .Text(),
              HasSubstr(R"(
    %1 = f32 exponential %0
    a1[i0] = %1
  }
}
kernel {
  map i0 < 7, i1 < 10 {
    %0 = a1[i1]
)"));
}

TEST(LoweringTest, SelectedHalvesMoveAsBits) {
  EXPECT_THAT(Lowered(R"(ENTRY main {
      p = pred[10] parameter(0)
      x = f16[10] parameter(1)
      n = negate(x)
      y = select(p, x, n) })")
                  .Text(),
              HasSubstr(R"(
    %1 = a1[i0] as u16
    %2 = a1[i0]
    %3 = f16 negate %2
    %4 = u16 bitcast-convert %3
    %5 = u16 select %0, %1, %4
)"));
}

// The text of a reduction of values and their positions.
std::string ReducingPairs(std::string_view combiner) {
  return Lowered(absl::StrCat(R"(pairs {
      a = f32[] parameter(0)  i = s32[] parameter(1)  b = f32[] parameter(2)  j = s32[] parameter(3)
      )",
                              combiner, R"(
      both = tuple(c, k) }
    ENTRY main {
      x = f32[100] parameter(0)
      positions = s32[100] iota(), iota_dimension=0
      zero = f32[] constant(0)
      first = s32[] constant(0)
      y = reduce(x, positions, zero, first), dimensions={0}, to_apply=pairs })"))
      .Text();
}

TEST(LoweringTest, TermsMayInterleaveOnlyIfTheirOrderCannotShow) {
  EXPECT_THAT(ReducingPairs("c = add(a, b)  k = maximum(j, i)"),
              testing::AllOf(Not(HasSubstr("in order")), Not(HasSubstr("merge by"))));
  EXPECT_THAT(ReducingPairs("p = compare(a, b), direction=GE  c = select(p, a, b)  k = select(p, i, j)"),
              HasSubstr("merge by"));
  EXPECT_THAT(ReducingPairs("c = add(a, b)  k = shift-left(i, j)"), HasSubstr("in order"));
}

// Instructions v1 to v`length`, each `operation` with the last one in place of its %s.
std::string Chain(int length, const absl::ParsedFormat<'s'>& operation) {
  std::string text;
  for (int i = 0; i < length; ++i) {
    absl::StrAppend(&text, "v", i + 1, " = ", absl::StrFormat(operation, absl::StrCat("v", i)), "\n");
  }
  return text;
}

TEST(LoweringTest, LongChainsAreCutIntoShortStages) {
  for (const auto& operation : {absl::ParsedFormat<'s'>("abs(%s)"),
                                absl::ParsedFormat<'s'>("f32[4,4] broadcast(%s), dimensions={0,1}"),
                                absl::ParsedFormat<'s'>("f32[4,4] reshape(%s)")}) {
    const Lowered lowered(absl::StrCat("ENTRY main { v0 = f32[4,4] parameter(0)\n", Chain(30'000, operation),
                                       "y = abs(v30000) }"));
    int largest = 0;
    for (const Step& step : lowered.program.steps) {
      int nodes = 0;
      for (const Stage& stage : step.stages) ForEachNode(stage, [&](const Node*) { ++nodes; });
      largest = std::max(largest, nodes);
    }
    EXPECT_LT(largest, 500);
  }
}

TEST(LoweringTest, ReductionsInCombinersCountAsIfWrittenOut) {
  std::string text =
      "HloModule test\n r0 { a = f32[] parameter(0)  b = f32[] parameter(1)  c = subtract(a, b) }";
  for (int level = 0; level < 100; ++level) {
    absl::StrAppend(&text, "r", level + 1, R"( { a = f32[] parameter(0)  b = f32[] parameter(1)
        sum = add(a, b)  pair = f32[2] broadcast(sum), dimensions={}  one = f32[] constant(1)
        c = reduce(pair, one), dimensions={0}, to_apply=r)",
                    level, " }\n");
  }
  Module module = ParseModule(text).value();
  ASSERT_TRUE(CanonicalizeReductions(module).ok());
  EXPECT_THAT(Lower(module).status().message(), HasSubstr("whose combiner has over 2000 operations"));
}

TEST(LoweringTest, AHugeCombinerIsAnError) {
  const Module module =
      *ParseModule(absl::StrCat("HloModule test\n huge { a = f32[] parameter(0)  v0 = f32[] parameter(1)\n",
                                Chain(3000, absl::ParsedFormat<'s'>("add(a, %s)")), R"(}
      ENTRY main { x = f32[2] parameter(0)  zero = f32[] constant(0)
                   y = reduce(x, zero), dimensions={0}, to_apply=huge })"));
  EXPECT_THAT(Lower(module).status().message(), HasSubstr("whose combiner has over 2000 operations"));
}

}  // namespace
}  // namespace kiln
