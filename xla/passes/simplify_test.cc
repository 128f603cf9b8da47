#include "xla/passes/simplify.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "xla/testing/pass_testing.h"

namespace kiln {
namespace {

// In `lines`, x and y are T[4], m is T[2,3], s is T[], i and j are s32[] and p is pred[4]; they print as p0
// to p6. The scalar k holds `constant`, and c is a T[4] of it.
std::string Simplified(std::string_view lines, std::string_view type = "f32",
                       std::string_view constant = "2") {
  const std::string text = absl::StrCat(R"(
    sum { a = T[] parameter(0)  b = T[] parameter(1)  c = add(a, b) }
    max { a = T[] parameter(0)  b = T[] parameter(1)  c = maximum(a, b) }
    second { a = T[] parameter(0)  ROOT b = T[] parameter(1) }
    main {
      x = T[4] parameter(0)  y = T[4] parameter(1)  m = T[2,3] parameter(2)  s = T[] parameter(3)
      i = s32[] parameter(4)  j = s32[] parameter(5)  p = pred[4] parameter(6)
      k = T[] constant($)  c = T[4] broadcast(k), dimensions={}
      )",
                                        lines, "\n}");
  return FormulaAfter(Simplify,
                      absl::StrReplaceAll(text, {{"T[", absl::StrCat(type, "[")}, {"$", constant}}));
}

// The formula of `operation`(x, constant).
std::string With(std::string_view operation, std::string_view type, std::string_view constant) {
  return Simplified(absl::StrCat("r = ", operation, "(x, c)"), type, constant);
}

TEST(SimplifyElementwiseTest, DropsIdentities) {
  EXPECT_EQ(With("add", "s32", "0"), "p0");
  EXPECT_EQ(With("add", "f32", "-0"), "p0");
  EXPECT_EQ(With("subtract", "f32", "0"), "p0");
  EXPECT_EQ(Simplified("r = multiply(c, x)", "bf16", "1"), "p0");
  EXPECT_EQ(With("divide", "u8", "1"), "p0");
  EXPECT_EQ(With("maximum", "f32", "-inf"), "p0");
  EXPECT_EQ(With("minimum", "s8", "127"), "p0");
  EXPECT_EQ(With("and", "s32", "-1"), "p0");
  EXPECT_EQ(With("and", "pred", "true"), "p0");
  EXPECT_EQ(With("xor", "u32", "0"), "p0");
  EXPECT_EQ(With("shift-left", "u32", "0"), "p0");
}

TEST(SimplifyElementwiseTest, FindsResultsThatIgnoreAnOperand) {
  EXPECT_EQ(With("multiply", "s32", "0"), "0");
  EXPECT_EQ(With("and", "u8", "0"), "0");
  EXPECT_EQ(With("or", "u8", "255"), "255");
  EXPECT_EQ(Simplified("r = subtract(x, x)", "s32"), "0");
  EXPECT_EQ(Simplified("r = xor(x, x)", "s32"), "0");
  EXPECT_EQ(Simplified("r = compare(x, x), direction=GE", "s32"), "1");
}

TEST(SimplifyElementwiseTest, KeepsWhatHoldsOnlyForRealNumbers) {
  EXPECT_EQ(With("add", "f32", "0"), "add(p0, 0)");
  EXPECT_EQ(With("subtract", "f32", "-0"), "subtract(p0, -0)");
  EXPECT_EQ(With("multiply", "f32", "0"), "multiply(p0, 0)");
  EXPECT_EQ(With("multiply", "c64", "(1, 0)"), "multiply(p0, broadcast(constant))");
  EXPECT_EQ(With("maximum", "f8e4m3fn", "-448"), "maximum(p0, -448)");
  EXPECT_EQ(Simplified("r = subtract(x, x)"), "subtract(p0, p0)");
  EXPECT_EQ(Simplified("r = compare(x, x), direction=EQ"), "compare(p0, p0)");
  EXPECT_EQ(Simplified("a = add(x, c)  r = add(a, c)"), "add(add(p0, 2), 2)");
}

TEST(SimplifyElementwiseTest, MergesSumsAndSigns) {
  EXPECT_EQ(Simplified("a = add(c, x)  r = add(a, c)", "s8", "100"), "add(p0, -56)");
  EXPECT_EQ(Simplified("a = add(x, c)  r = add(a, c)", "f32", "0"), "add(p0, 0)");
  EXPECT_EQ(Simplified("n = multiply(y, c)  r = add(n, x)", "f32", "-1"), "subtract(p0, p1)");
  EXPECT_EQ(Simplified("n = negate(y)  r = subtract(x, n)"), "add(p0, p1)");
  EXPECT_EQ(Simplified("n = negate(x)  a = abs(n)  r = abs(a)", "s32"), "abs(p0)");
  EXPECT_EQ(Simplified("n = negate(x)  r = negate(n)", "f8e8m0fnu"), "negate(negate(p0))");
}

TEST(SimplifyElementwiseTest, MultipliesByExactReciprocals) {
  EXPECT_EQ(With("divide", "f32", "-4"), "multiply(p0, -0.25)");
  EXPECT_EQ(With("divide", "f32", "3"), "divide(p0, 3)");
  EXPECT_EQ(With("divide", "f32", "1.7014118e38"), "divide(p0, 1.70141e+38)");
  EXPECT_EQ(With("divide", "f16", "5.9604645e-8"), "divide(p0, 5.96046e-08)");
}

TEST(SimplifyElementwiseTest, ExpandsPowersThatTakeOneRounding) {
  EXPECT_EQ(With("power", "f32", "0"), "1");
  EXPECT_EQ(With("power", "f32", "1"), "p0");
  EXPECT_EQ(With("power", "s32", "2"), "multiply(p0, p0)");
  EXPECT_EQ(With("power", "f32", "-1"), "divide(1, p0)");
  EXPECT_EQ(With("power", "f32", "0.5"), "select(compare(p0, -inf), inf, abs(sqrt(p0)))");
  EXPECT_EQ(With("power", "f32", "3"), "power(p0, 3)");
}

TEST(SimplifyElementwiseTest, SkipsOnlyConversionsThatLoseNothing) {
  EXPECT_EQ(Simplified("w = f32[4] convert(x)  r = T[4] convert(w)", "bf16"), "p0");
  EXPECT_EQ(Simplified("w = s32[4] convert(x)  r = f32[4] convert(w)", "u8"), "convert(p0)");
  EXPECT_EQ(Simplified("w = bf16[4] convert(x)  r = T[4] convert(w)"), "convert(convert(p0))");
  EXPECT_EQ(Simplified("w = u32[4] convert(x)  r = s64[4] convert(w)", "s8"), "convert(convert(p0))");
  EXPECT_EQ(Simplified("w = f32[4] convert(x)  r = s8[4] convert(w)", "s16"), "convert(convert(p0))");
  EXPECT_EQ(Simplified("w = u32[4] bitcast-convert(x)  r = T[4] bitcast-convert(w)"), "p0");
}

TEST(SimplifyElementwiseTest, SimplifiesSelectsAndParts) {
  EXPECT_EQ(Simplified("n = not(p)  r = select(n, x, y)"), "select(p6, p1, p0)");
  EXPECT_EQ(
      Simplified("n = s32[4] iota(), iota_dimension=0  q = compare(n, c), direction=LT  r = select(q, x, y)",
                 "s32", "0"),
      "p1");
  EXPECT_EQ(Simplified("n = s32[4] iota(), iota_dimension=0  q = compare(n, c), direction=LT", "s32", "3"),
            "compare(iota, 3)");
  EXPECT_EQ(Simplified("z = complex(x, y)  a = real(z)  b = imag(z)  r = tuple(b, a)"), "p1, p0");
}

TEST(SimplifyConstantsTest, FoldsSmallArraysAndKeepsSplats) {
  EXPECT_EQ(Simplified("a = f32[4] constant({1, 2, 3, 4})  r = multiply(a, c)"), "constant");
  EXPECT_EQ(Simplified("a = f32[2] constant({5, 5})"), "5");
  EXPECT_EQ(Simplified("a = f32[2] constant({5, 6})  r = slice(a), slice={[1:2]}"), "6");
  EXPECT_EQ(Simplified("r = divide(c, c)", "s32", "0"), "-1");
  EXPECT_EQ(Simplified("a = f32[2] constant({5, 6})  r = f32[2,9] broadcast(a), dimensions={0}"),
            "broadcast(constant)");
  EXPECT_EQ(Simplified("n = f32[4] iota(), iota_dimension=0  r = add(n, c)"), "add(iota, 2)");
}

TEST(SimplifyConstantsTest, LeavesWhatCouldDifferAtRunTime) {
  EXPECT_EQ(Simplified("r = exponential(k)"), "exponential(2)");
  EXPECT_EQ(Simplified("r = multiply(k, k)", "f32", "1e-20"), "multiply(1e-20, 1e-20)");
  EXPECT_EQ(Simplified("r = sign(k)", "f32", "1.40130e-45"), "sign(1.4013e-45)");
  EXPECT_EQ(Simplified("r = subtract(k, k)", "f32", "inf"), "subtract(inf, inf)");
}

TEST(SimplifyLayoutTest, MergesChains) {
  EXPECT_EQ(Simplified("a = T[6] reshape(m)  r = T[2,3] reshape(a)"), "p2");
  EXPECT_EQ(Simplified("a = transpose(m), dimensions={1,0}  r = transpose(a), dimensions={1,0}"), "p2");
  EXPECT_EQ(Simplified("a = reverse(m), dimensions={0,1}  r = reverse(a), dimensions={1}"), "reverse(p2)");
  EXPECT_EQ(Simplified("a = T[4,1] broadcast(x), dimensions={0}  r = transpose(a), dimensions={1,0}"),
            "reshape(p0)");
  EXPECT_EQ(Simplified(R"(a = T[4,1] reshape(x)  b = T[4,6] broadcast(a), dimensions={0,1}
                          t = transpose(b), dimensions={1,0}  r = T[2,3,4] reshape(t))"),
            "broadcast(p0)");
  EXPECT_EQ(Simplified("b = T[3,4] broadcast(x), dimensions={1}  r = T[4,3] reshape(b)"),
            "reshape(broadcast(p0))");
}

TEST(SimplifyLayoutTest, ComputesBeforeBroadcasting) {
  EXPECT_EQ(Simplified(R"(a = T[4,5] broadcast(x), dimensions={0}  b = T[4,5] broadcast(s), dimensions={}
                          d = subtract(a, b)  r = abs(d))"),
            "broadcast(abs(subtract(p0, broadcast(p3))))");
  EXPECT_EQ(
      Simplified(
          "a = T[4,4] broadcast(x), dimensions={0}  b = T[4,4] broadcast(y), dimensions={1}  r = add(a, b)"),
      "add(broadcast(p0), broadcast(p1))");
}

TEST(SimplifyPiecesTest, SlicesReadTheirSource) {
  EXPECT_EQ(Simplified("a = slice(x), slice={[1:4:2]}  r = slice(a), slice={[1:2]}"), "slice(p0)");
  EXPECT_EQ(Simplified("a = concatenate(x, y), dimensions={0}  r = slice(a), slice={[4:8]}"), "p1");
  EXPECT_EQ(Simplified("a = concatenate(x, y), dimensions={0}  r = slice(a), slice={[3:5]}"),
            "slice(concatenate(p0, p1))");
  EXPECT_EQ(Simplified("a = pad(x, s), padding=2_1  r = slice(a), slice={[2:6]}"), "p0");
  EXPECT_EQ(Simplified("a = pad(x, s), padding=2_1  r = slice(a), slice={[0:2]}"), "broadcast(p3)");
  EXPECT_EQ(Simplified("a = T[4,5] broadcast(x), dimensions={0}  r = slice(a), slice={[1:3], [0:2]}"),
            "broadcast(slice(p0))");
  EXPECT_EQ(Simplified("n = T[9] iota(), iota_dimension=0  r = slice(n), slice={[7:8]}"), "7");
}

TEST(SimplifyPiecesTest, MergesNeighbours) {
  EXPECT_EQ(
      Simplified(
          "a = slice(x), slice={[0:1]}  b = slice(x), slice={[1:4]}  r = concatenate(a, b), dimensions={0}"),
      "p0");
  EXPECT_EQ(Simplified("a = pad(x, s), padding=2_1  r = pad(a, s), padding=-3_1"), "pad(p0, p3)");
  EXPECT_EQ(Simplified("a = pad(x, s), padding=-2_1  r = pad(a, s), padding=2_1"), "pad(pad(p0, p3), p3)");
  EXPECT_EQ(Simplified("r = pad(x, s), padding=-1_0"), "slice(p0)");
}

TEST(SimplifyPiecesTest, JoinsASumOfDisjointPieces) {
  constexpr std::string_view kThreePieces = R"(
    a = pad(x, k), padding=0_8  b = pad(y, k), padding=8_0  d = pad(y, k), padding=4_4  t = add(a, b)  r = add(t, d))";
  EXPECT_EQ(Simplified(kThreePieces, "s32", "0"), "concatenate(p0, p1, p1)");
  EXPECT_EQ(Simplified(kThreePieces, "f32", "0"), "add(concatenate(p0, p1, p1), 0)");
  EXPECT_EQ(Simplified("a = pad(x, k), padding=0_3  b = pad(y, k), padding=3_0  r = add(a, b)", "f32", "0"),
            "add(pad(p0, 0), pad(p1, 0))");
}

TEST(SimplifyIndexingTest, ClampsConstantStarts) {
  EXPECT_EQ(Simplified("n = u8[] constant(200)  r = dynamic-slice(x, n), dynamic_slice_sizes={2}"),
            "slice(p0)");
  EXPECT_EQ(Simplified("r = dynamic-slice(x, i), dynamic_slice_sizes={4}"), "p0");
  EXPECT_EQ(
      Simplified(
          "n = s32[] constant(7)  b = T[6] broadcast(s), dimensions={}  r = dynamic-update-slice(b, x, n)"),
      "pad(p0, p3)");
}

TEST(SimplifyIndexingTest, MatchesWindowsOnlyWhenTheyAreTheSame) {
  EXPECT_EQ(Simplified("w = dynamic-slice(x, i), dynamic_slice_sizes={2}  r = dynamic-update-slice(x, w, i)"),
            "p0");
  EXPECT_EQ(Simplified(R"(w = slice(y), slice={[0:2]}  u = dynamic-update-slice(x, w, i)
                          r = dynamic-slice(u, i), dynamic_slice_sizes={2})"),
            "slice(p1)");
  EXPECT_EQ(Simplified("w = dynamic-slice(x, i), dynamic_slice_sizes={3}  r = dynamic-slice(w, j), "
                       "dynamic_slice_sizes={1}"),
            "dynamic-slice(dynamic-slice(p0, p4), p5)");
}

TEST(SimplifyIndexingTest, TurnsOneGatheredWindowIntoASlice) {
  EXPECT_EQ(Simplified(R"(v = s32[1] reshape(i)  r = gather(m, v), offset_dims={0}, collapsed_slice_dims={1},
                          start_index_map={1}, index_vector_dim=0, slice_sizes={2,1})"),
            "reshape(dynamic-slice(p2, 0, p4))");
}

TEST(SimplifyIndexingTest, TurnsOneScatteredWindowIntoAnUpdateThatMayBeDropped) {
  const auto scatter = [](std::string_view start, std::string_view combiner) {
    return Simplified(absl::StrCat("v = ", start, R"(  w = slice(y), slice={[0:2]}  r = scatter(x, v, w),
      update_window_dims={0}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=)",
                                   combiner));
  };
  EXPECT_EQ(scatter("s32[1] reshape(i)", "second"),
            "dynamic-update-slice(p0, select(broadcast(compare(convert(p4), 2)), slice(p1), "
            "dynamic-slice(p0, p4)), p4)");
  EXPECT_EQ(scatter("s32[1] constant({2})", "sum"), "dynamic-update-slice(p0, add(slice(p0), slice(p1)), 2)");
}

TEST(SimplifyReductionsTest, CombinesSingleElementsDirectly) {
  EXPECT_EQ(
      Simplified("a = T[4,1] reshape(x)  r = reduce(a, k), dimensions={1}, to_apply=max", "f32", "-inf"),
      "p0");
  EXPECT_EQ(Simplified("a = T[4,1] reshape(x)  r = reduce(a, k), dimensions={1}, to_apply=sum", "f32", "0"),
            "add(0, p0)");
  EXPECT_EQ(
      Simplified("a = T[4,9] broadcast(x), dimensions={0}  r = reduce(a, s), dimensions={1}, to_apply=max"),
      "maximum(broadcast(p3), p0)");
  EXPECT_EQ(
      Simplified("a = T[4,9] broadcast(x), dimensions={0}  r = reduce(a, s), dimensions={1}, to_apply=sum"),
      "reduce(broadcast(p0), p3){add(p0, p1)}");
}

TEST(SimplifyReductionsTest, MultipliesOuterProductsElementwise) {
  EXPECT_EQ(Simplified("r = T[4,2,3] dot(x, m)", "s32"), "multiply(broadcast(p0), broadcast(p2))");
}

}  // namespace
}  // namespace kiln
