#include "xla/passes/eliminate_common_subexpressions.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"

namespace kiln {
namespace {

bool Merges(std::string_view first, std::string_view second) {
  Module module = ParseOrDie(absl::StrCat(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    plus { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    max { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }
    main { x = f32[4] parameter(0)  y = f32[4] parameter(1)  s = f32[] parameter(2)  a = )",
                                          first, "\n b = ", second, "\n r = tuple(a, b) }"));
  const bool changed = *EliminateCommonSubexpressions(module);
  EXPECT_EQ(changed, module.entry->results[0] == module.entry->results[1]);
  return changed;
}

TEST(EliminateCommonSubexpressionsTest, SwapsOnlyCommutativeOperands) {
  EXPECT_TRUE(Merges("add(x, y)", "add(y, x)"));
  EXPECT_FALSE(Merges("subtract(x, y)", "subtract(y, x)"));
}

TEST(EliminateCommonSubexpressionsTest, ComparesBitsAttributesAndRegions) {
  EXPECT_TRUE(Merges("f32[] constant(nan)", "f32[] constant(nan)"));
  EXPECT_FALSE(Merges("f32[] constant(0)", "f32[] constant(-0)"));
  EXPECT_FALSE(Merges("slice(x), slice={[0:2]}", "slice(x), slice={[0:4:2]}"));
  EXPECT_TRUE(
      Merges("reduce(x, s), dimensions={0}, to_apply=sum", "reduce(x, s), dimensions={0}, to_apply=plus"));
  EXPECT_FALSE(
      Merges("reduce(x, s), dimensions={0}, to_apply=sum", "reduce(x, s), dimensions={0}, to_apply=max"));
}

TEST(EliminateCommonSubexpressionsTest, KeepsEffectsAndBarriersApart) {
  constexpr std::string_view kEffect =
      R"(f32[] custom-call(x), custom_call_target="f", custom_call_has_side_effect=true)";
  EXPECT_FALSE(Merges(kEffect, kEffect));
  EXPECT_FALSE(Merges("opt-barrier(x)", "opt-barrier(x)"));
}

}  // namespace
}  // namespace kiln
