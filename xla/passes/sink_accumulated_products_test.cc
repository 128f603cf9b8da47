#include "xla/passes/sink_accumulated_products.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/testing.h"
#include "xla/hlo/verifier.h"

namespace kiln {
namespace {

// Five trips that add `term`, made of the vectors u and v, to a matrix. Both vectors change on every trip.
bool Sinks(std::string_view term, std::string_view next_u = "add(u, u)") {
  constexpr std::string_view kCarries = R"(i = s32[] parameter(0)  sum = f32[32,40] parameter(1)
      u = f32[32] parameter(2)  v = f32[40] parameter(3) )";
  Module module = ParseOrDie(
      absl::StrCat("more {", kCarries, "n = s32[] constant(5)  r = compare(i, n), direction=LT }", "trip {",
                   kCarries, "one = s32[] constant(1)  j = add(i, one) ", term,
                   " s = add(sum, term)  u2 = ", next_u, " v2 = negate(v)  r = tuple(j, s, u2, v2) }", R"(
      main {
        i = s32[] constant(0)  sum = f32[32,40] iota(), iota_dimension=1
        u = f32[32] iota(), iota_dimension=0  v = f32[40] iota(), iota_dimension=0
        r = while(i, sum, u, v), condition=more, body=trip
      })"));
  const Literals expected = *Evaluate(*module.entry, {});
  const bool changed = *SinkAccumulatedProducts(module);
  EXPECT_TRUE(Verify(module).ok());
  EXPECT_EQ(*Evaluate(*module.entry, {}), expected);
  return changed;
}

TEST(SinkAccumulatedProductsTest, SinksDotsAndOuterProducts) {
  EXPECT_TRUE(
      Sinks("a = f32[1,32] reshape(u)  b = f32[1,40] reshape(v) "
            "term = f32[32,40] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0}"));
  EXPECT_TRUE(
      Sinks("a = f32[40,32] broadcast(u), dimensions={1}  b = f32[40,32] broadcast(v), dimensions={0} "
            "p = multiply(a, b)  term = transpose(p), dimensions={1,0}"));
}

TEST(SinkAccumulatedProductsTest, KeepsASumThatTheLoopReads) {
  EXPECT_FALSE(
      Sinks("a = f32[32,40] broadcast(u), dimensions={0}  b = f32[32,40] broadcast(v), dimensions={1} "
            "term = multiply(a, b)  column = slice(sum), slice={[0:32], [1:2]}",
            "f32[32] reshape(column)"));
}

}  // namespace
}  // namespace kiln
