#include "xla/passes/sink_accumulated_products.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/testing.h"
#include "xla/hlo/verifier.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

// Five trips that add `term`, made of the vectors u and v, to a matrix. Both vectors change on every trip.
bool Sinks(std::string_view term, std::string_view next_u = "add(u, u)", std::string_view type = "f32",
           std::string_view start = "0") {
  constexpr std::string_view kCarries = R"(i = s32[] parameter(0)  sum = f32[32,80] parameter(1)
      u = f32[32] parameter(2)  v = f32[80] parameter(3) )";
  const std::string text =
      absl::StrCat("more {", kCarries, "n = s32[] constant(5)  r = compare(i, n), direction=LT }", "trip {",
                   kCarries, "one = s32[] constant(1)  j = add(i, one) ", term,
                   " s = add(sum, term)  u2 = ", next_u, " v2 = negate(v)  r = tuple(j, s, u2, v2) }", R"(
      main {
        i = s32[] constant(0)  start = f32[] constant(START)  sum = f32[32,80] broadcast(start), dimensions={}
        u = f32[32] iota(), iota_dimension=0  v = f32[80] iota(), iota_dimension=0
        r = while(i, sum, u, v), condition=more, body=trip
      })");
  Module module = ParseOrDie(absl::StrReplaceAll(text, {{"f32", type}, {"START", start}}));
  const Literals expected = *Evaluate(*module.entry, {});
  const bool changed = *SinkAccumulatedProducts(module, {});
  EXPECT_TRUE(Verify(module).ok());
  EXPECT_EQ(*Evaluate(*module.entry, {}), expected);
  for (const Instruction* dot : InstructionsOf(module, Opcode::kDot)) {
    EXPECT_EQ(dot->get<DotDimensions>().highest_precision, !absl::StrContains(term, "dot"));
  }
  return changed;
}

TEST(SinkAccumulatedProductsTest, SinksDotsAndOuterProducts) {
  EXPECT_TRUE(
      Sinks("a = f32[1,32] reshape(u)  b = f32[1,80] reshape(v) "
            "term = f32[32,80] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
            "add(u, u)", "f32", "3"));
  EXPECT_TRUE(
      Sinks("a = f32[80,32] broadcast(u), dimensions={1}  b = f32[80,32] broadcast(v), dimensions={0} "
            "p = multiply(a, b)  term = transpose(p), dimensions={1,0}"));
}

TEST(SinkAccumulatedProductsTest, KeepsASumThatTheLoopReads) {
  EXPECT_FALSE(
      Sinks("a = f32[32,80] broadcast(u), dimensions={0}  b = f32[32,80] broadcast(v), dimensions={1} "
            "term = multiply(a, b)  column = slice(sum), slice={[0:32], [1:2]}",
            "f32[32] reshape(column)"));
}

TEST(SinkAccumulatedProductsTest, KeepsASumThatRoundsOnEveryTripOrMayBeNegativeZero) {
  constexpr std::string_view kOuterProduct =
      "a = f32[32,80] broadcast(u), dimensions={0}  b = f32[32,80] broadcast(v), dimensions={1} "
      "term = multiply(a, b)";
  EXPECT_TRUE(Sinks(kOuterProduct));
  EXPECT_FALSE(Sinks(kOuterProduct, "add(u, u)", "f16"));
  EXPECT_FALSE(Sinks(kOuterProduct, "negate(u)", "f32", "-0"));
}

}  // namespace
}  // namespace kiln
