#include "xla/passes/contract_multiply_add.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

// Contraction changes rounding, so the results are not held against the evaluator's.
std::string Contracted(std::string_view lines, std::string_view type = "f32") {
  const std::string text = absl::StrCat(R"(
    square { a = T[] parameter(0)  b = T[] parameter(1)  p = multiply(b, b)  s = add(a, p) }
    less { a = T[] parameter(0)  b = T[] parameter(1)  go = compare(a, b), direction=LT }
    step { a = T[] parameter(0)  b = T[] parameter(1)  p = multiply(b, b)  s = add(a, p)  t = tuple(s, b) }
    main { a = T[] parameter(0)  b = T[] parameter(1)  c = T[] parameter(2)  v = T[4] parameter(3)  p = multiply(a, b)
    )",
                                        lines, "\n}");
  Module module = ParseOrDie(absl::StrReplaceAll(text, {{"T[", absl::StrCat(type, "[")}}));
  EXPECT_TRUE(ContractMultiplyAdd(module).ok());
  return Formula(*module.entry);
}

TEST(ContractMultiplyAddTest, ContractsSumsAndDifferences) {
  EXPECT_EQ(Contracted("r = add(c, p)"), "multiply-add(p0, p1, p2)");
  EXPECT_EQ(Contracted("r = subtract(p, c)", "f64"), "multiply-add(p0, p1, negate(p2))");
  EXPECT_EQ(Contracted("r = subtract(c, p)"), "multiply-add(negate(p0), p1, p2)");
  EXPECT_EQ(Contracted("k = T[] constant(3)  q = multiply(a, k)  r = subtract(c, q)"),
            "multiply-add(p0, -3, p2)");
}

TEST(ContractMultiplyAddTest, LeavesSharedProductsAndOtherTypes) {
  EXPECT_EQ(Contracted("m = maximum(p, c)  r = subtract(p, m)"),
            "subtract(multiply(p0, p1), maximum(multiply(p0, p1), p2))");
  EXPECT_EQ(Contracted("r = add(p, c)", "bf16"), "add(multiply(p0, p1), p2)");
}

TEST(ContractMultiplyAddTest, EntersLoopsButNotCombiners) {
  EXPECT_EQ(Contracted("t = tuple(a, b)  loop = while(t), condition=less, body=step  r = "
                       "get-tuple-element(loop), index=0"),
            "while(p0, p1){compare(p0, p1)}{multiply-add(p1, p1, p0), p1}.0");
  EXPECT_EQ(Contracted("r = reduce(v, c), dimensions={0}, to_apply=square"),
            "reduce(p3, p2){add(p0, multiply(p1, p1))}");
}

}  // namespace
}  // namespace kiln
