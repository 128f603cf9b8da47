#include "xla/passes/eliminate_dead_code.h"

#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

TEST(EliminateDeadCodeTest, KeepsParametersAndSideEffects) {
  Module module = ParseOrDie(R"(main {
    x = f32[] parameter(0)  y = f32[] parameter(1)  a = negate(x)  b = abs(a)  c = abs(x)
    pure = f32[] custom-call(b), custom_call_target="f"
    effect = f32[] custom-call(c), custom_call_target="g", custom_call_has_side_effect=true
    r = add(x, x) })");
  EXPECT_TRUE(*EliminateDeadCode(module));
  EXPECT_EQ(ToText(module), Canonical(R"(main {
    x = f32[] parameter(0)  y = f32[] parameter(1)  c = abs(x)
    effect = f32[] custom-call(c), custom_call_target="g", custom_call_has_side_effect=true
    r = add(x, x) })"));
  EXPECT_FALSE(*EliminateDeadCode(module));
}

TEST(EliminateDeadCodeTest, DropsCarriesThatFeedOnlyThemselves) {
  EXPECT_EQ(FormulaAfter(EliminateDeadCode, R"(
    more { a = f32[] parameter(0)  p = pred[] parameter(1)  b = f32[] parameter(2)  c = f32[] parameter(3)  go = and(p, p) }
    step {
      a = f32[] parameter(0)  p = pred[] parameter(1)  b = f32[] parameter(2)  c = f32[] parameter(3)
      dead = add(a, b)  q = not(p)  n = negate(b)  t = tuple(dead, q, n, b)
    }
    main {
      x = f32[] parameter(0)  p = pred[] parameter(1)  t = tuple(x, p, x, x)
      loop = while(t), condition=more, body=step  r = get-tuple-element(loop), index=3
    })"),
            "while(p1, p0, p0){and(p0, p0)}{not(p0), negate(p1), p1}.2");
}

TEST(EliminateDeadCodeTest, DropsResultsAndOperandsOfConditionals) {
  EXPECT_EQ(FormulaAfter(EliminateDeadCode, R"(
    first { a = f32[] parameter(0)  b = f32[] parameter(1)  n = negate(b)  t = tuple(a, n) }
    second { a = f32[] parameter(0)  b = f32[] parameter(1)  n = abs(a)  t = tuple(n, b) }
    main {
      i = s32[] parameter(0)  x = f32[] parameter(1)  y = f32[] parameter(2)  t = tuple(x, y)
      c = conditional(i, t, t), branch_computations={first, second}  r = get-tuple-element(c), index=1
    })"),
            "conditional(p0, p2){negate(p0)}{p0}");
}

TEST(EliminateDeadCodeTest, DropsArraysThatAreOnlyTakenAlong) {
  EXPECT_EQ(FormulaAfter(EliminateDeadCode, R"(
    both {
      a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
      sum = add(a, c)  most = maximum(b, d)  t = tuple(sum, most)
    }
    less {
      a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
      r = compare(c, d), direction=LT
    }
    main {
      x = s32[5] parameter(0)  y = s32[5] parameter(1)  zero = s32[] constant(0)
      folded = reduce(x, y, zero, zero), dimensions={0}, to_apply=both  sorted = sort(x, y), dimensions={0}, to_apply=less
      a = get-tuple-element(folded), index=1  b = get-tuple-element(sorted), index=1  r = tuple(a, b)
    })"),
            "reduce(p1, 0){maximum(p0, p1)}, sort(p1){compare(p0, p1)}");
}

}  // namespace
}  // namespace kiln
