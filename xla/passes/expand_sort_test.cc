#include "xla/passes/expand_sort.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

// Random bits with many repeats, and both zeros. NaNs have no order unless it is total.
Literal Elements(const Shape& shape, bool with_nans, int seed) {
  std::mt19937_64 generator(seed);
  Literal literal(shape);
  const int width = BitWidth(shape.type);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    const uint64_t choices[] = {0, uint64_t{1} << (width - 1), literal.GetBits(i / 2),
                                generator() >> (64 - width)};
    literal.SetBits(i, choices[std::min<int>(generator() % 6, 3)]);
    if (!with_nans && std::isnan(literal.GetDouble(i))) literal.SetDouble(i, 1);
  }
  return literal;
}

// Checks that the results keep their bits, and returns how many sorts there are afterwards: none in a
// network.
int SortsAfterExpanding(const std::string& text, bool with_nans) {
  SCOPED_TRACE(text);
  Module module = ParseOrDie(text);
  Literals arguments;
  for (const Instruction* parameter : module.entry->parameters) {
    arguments.push_back(Elements(parameter->shape(), with_nans, arguments.size()));
  }
  const Literals expected = Evaluate(*module.entry, arguments).value();
  EXPECT_TRUE(ExpandAndEvaluate(ExpandSort, module, arguments) == expected);
  EXPECT_FALSE(ExpandSort(module).value());
  return InstructionsOf(module, Opcode::kSort).size() + InstructionsOf(module, Opcode::kTopK).size();
}

// Sorts x and y by a comparator of their elements a, b (of x) and c, d (of y).
int SortsAfterExpanding(std::string_view x_type, std::string_view y_type, std::string_view comparator,
                        bool with_nans = false, int length = 13) {
  return SortsAfterExpanding(absl::Substitute(R"(
    before { a = $0[] parameter(0)  b = $0[] parameter(1)  c = $1[] parameter(2)  d = $1[] parameter(3)  $2 }
    main {
      x = $0[2,$3,2] parameter(0)
      y = $1[2,$3,2] parameter(1)
      sorted = sort(x, y), dimensions={1}, is_stable=true, to_apply=before
    })",
                                              x_type, y_type, comparator, length),
                             with_nans);
}

constexpr std::string_view kTypes[] = {"pred",       "s2",        "s4",   "s8",  "s32",      "s64",
                                       "u4",         "u16",       "u32",  "u64", "f4e2m1fn", "f8e4m3fn",
                                       "f8e5m2fnuz", "f8e8m0fnu", "bf16", "f16", "f32",      "f64"};

TEST(ExpandSortTest, KeysOfEveryTypeInBothDirections) {
  for (std::string_view type : kTypes) {
    EXPECT_EQ(SortsAfterExpanding(type, "s32", "p = compare(a, b), direction=LT"), 1);
    EXPECT_EQ(SortsAfterExpanding(type, "s32", "p = compare(b, a), direction=LT"), 1);
    if (!IsFloat(*ElementTypeNamed(type))) continue;
    EXPECT_EQ(SortsAfterExpanding(type, "s32", "p = compare(a, b), direction=GT, type=TOTALORDER",
                                  /*with_nans=*/true),
              1);
  }
}

TEST(ExpandSortTest, AKeyIsAnyFunctionOfOneSide) {
  EXPECT_EQ(SortsAfterExpanding("s8", "s8", R"(
    three = s8[] constant(3)    e = multiply(a, three)  f = add(e, c)
    again = s8[] constant(3)    g = multiply(b, again)  h = add(g, d)
    p = compare(h, f), direction=GT)"),
            1);
}

TEST(ExpandSortTest, ChainsShareAWordIfTheyFit) {
  constexpr std::string_view kLinks = R"(
    first = compare(a, b), direction=LT
    second = compare(c, d), direction=GT
    tie = compare(b, a), direction=EQ
    differ = compare(a, b), direction=NE )";
  for (std::string_view chain : {"rest = and(second, tie)  p = or(first, rest)",
                                 "p = select(tie, second, first)", "p = select(differ, first, second)"}) {
    EXPECT_EQ(SortsAfterExpanding("s4", "bf16", absl::StrCat(kLinks, chain)), 1);
    EXPECT_EQ(SortsAfterExpanding("f32", "s32", absl::StrCat(kLinks, chain)), 1);
    EXPECT_EQ(SortsAfterExpanding("f64", "s8", absl::StrCat(kLinks, chain)), 2);
  }
}

TEST(ExpandSortTest, OtherComparatorsGetAStableNetwork) {
  for (int length : {1, 2, 3, 8, 13, 17}) {
    EXPECT_EQ(SortsAfterExpanding("s4", "f32", R"(
      e = s32[] convert(a)  f = s32[] convert(b)  difference = subtract(e, f)  zero = s32[] constant(0)
      p = compare(difference, zero), direction=LT)",
                                  /*with_nans=*/true, length),
              0);
  }
}

TEST(ExpandSortTest, TiesMustBeOfTheSameKey) {
  EXPECT_EQ(SortsAfterExpanding("f32", "s32", R"(
    first = compare(a, b), direction=LT
    tie = compare(a, b), direction=EQ, type=TOTALORDER
    never = compare(c, c), direction=LT
    rest = and(tie, never)
    p = or(first, rest))"),
            0);
}

TEST(ExpandSortTest, ComparatorsNeedNotBeElementwise) {
  constexpr std::string_view kLookUp = R"(
    table = s32[4] constant({2, 0, 2, 1})
    e = s32[1] dynamic-slice(table, a), dynamic_slice_sizes={1}
    f = s32[1] dynamic-slice(table, b), dynamic_slice_sizes={1} )";
  EXPECT_EQ(SortsAfterExpanding(
                "u2", "s32",
                absl::StrCat(kLookUp,
                             "g = s32[] reshape(e)  h = s32[] reshape(f)  p = compare(g, h), direction=LT")),
            1);
  EXPECT_EQ(SortsAfterExpanding(
                "u2", "s32", absl::StrCat(kLookUp, "p = compare(e, f), direction=LT  q = pred[] reshape(p)"),
                false, 5),
            0);
}

TEST(ExpandSortTest, TopKOfEveryType) {
  for (std::string_view type : kTypes) {
    for (std::string_view largest : {"true", "false"}) {
      const std::string text =
          absl::Substitute("main { x = $0[2,20] parameter(0)  y = topk(x), k=7, largest=$1 }", type, largest);
      EXPECT_EQ(SortsAfterExpanding(text, /*with_nans=*/true), 1);
    }
  }
}

}  // namespace
}  // namespace kiln
