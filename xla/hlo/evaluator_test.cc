#include "xla/hlo/evaluator.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"
#include "xla/hlo/text/literals.h"

namespace kiln {
namespace {

// Runs `lines` and prints the results.
std::string Result(std::string_view lines) {
  const Module module = ParseOrDie(absl::StrCat(R"(
    sum { a = s32[] parameter(0)  b = s32[] parameter(1)  c = add(a, b) }
    half_sum { a = bf16[] parameter(0)  b = bf16[] parameter(1)  c = add(a, b) }
    at_least { a = s32[] parameter(0)  b = s32[] parameter(1)  c = compare(a, b), direction=GE }
    by_key { a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
             r = compare(a, b), direction=LT }
    small { a = s32[] parameter(0)  n = s32[] constant(100)  c = compare(a, n), direction=LT }
    twice { a = s32[] parameter(0)  c = add(a, a) }
    opposite { a = s32[] parameter(0)  c = negate(a) }
    main {
      zero = s32[] constant(0)  v = s32[4] constant({3, 1, 3, 2})  m = s32[2,3] constant({{1, 2, 3}, {4, 5, 6}})
      )",
                                                lines, "\n}"));
  const absl::StatusOr<Literals> results = Evaluate(*module.entry, {});
  if (!results.ok()) return std::string(results.status().message());
  std::string text;
  for (const Literal& result : *results) {
    absl::StrAppend(&text, text.empty() ? "" : "; ", text::LiteralText(result));
  }
  return absl::StrReplaceAll(text, {{"{ ", "{"}, {" }", "}"}});
}

std::string Unary(std::string_view shape, std::string_view a, std::string_view operation) {
  return Result(absl::StrCat("a = ", shape, " constant(", a, ")  r = ", operation));
}

std::string Binary(std::string_view shape, std::string_view a, std::string_view b,
                   std::string_view operation) {
  return Result(
      absl::StrCat("a = ", shape, " constant(", a, ")  b = ", shape, " constant(", b, ")  r = ", operation));
}

TEST(EvaluatorTest, IntegersNeverTrap) {
  EXPECT_EQ(Binary("s8[3]", "{7, -128, -7}", "{0, -1, 2}", "divide(a, b)"), "{-1, -128, -3}");
  EXPECT_EQ(Binary("s8[3]", "{7, -128, -7}", "{0, -1, 2}", "remainder(a, b)"), "{7, 0, -1}");
  EXPECT_EQ(Binary("u4[2]", "{7, 15}", "{0, 2}", "divide(a, b)"), "{15, 7}");
  EXPECT_EQ(Binary("s8[3]", "{-8, -8, 8}", "{1, 8, -1}", "shift-right-arithmetic(a, b)"), "{-4, -1, 0}");
  EXPECT_EQ(Binary("s8[2]", "{-8, -8}", "{1, 8}", "shift-right-logical(a, b)"), "{124, 0}");
  EXPECT_EQ(Binary("s32[4]", "{2, -1, 1, 3}", "{-1, -3, -9, 4}", "power(a, b)"), "{0, -1, 1, 81}");
  EXPECT_EQ(Unary("s4[3]", "{0, 1, -1}", "count-leading-zeros(a)"), "{4, 3, 0}");
}

TEST(EvaluatorTest, FloatsFollowIeee754) {
  EXPECT_EQ(Binary("f32[3]", "{-0, 0, 1}", "{0, -0, nan}", "maximum(a, b)"), "{0, 0, nan}");
  EXPECT_EQ(Binary("f32[3]", "{-0, 0, nan}", "{0, -0, 1}", "minimum(a, b)"), "{-0, -0, nan}");
  EXPECT_EQ(Binary("f32[3]", "{-0, nan, -nan}", "{0, inf, -inf}", "compare(a, b), direction=LT"),
            "{false, false, false}");
  EXPECT_EQ(
      Binary("f32[3]", "{-0, nan, -nan}", "{0, inf, -inf}", "compare(a, b), direction=LT, type=TOTALORDER"),
      "{true, false, true}");
  EXPECT_EQ(Unary("f32[3]", "{-0.5, 2.5, 3.5}", "round-nearest-even(a)"), "{-0, 2, 4}");
  EXPECT_EQ(
      Unary("f32[3]", "{65519, 65520, -1e-5}", "reduce-precision(a), exponent_bits=5, mantissa_bits=10"),
      "{65504, inf, -0}");
  EXPECT_EQ(Binary("c64[]", "(1, 2)", "(3, 4)", "multiply(a, b)"), "(-5, 10)");
}

TEST(EvaluatorTest, ConversionsSaturateAndRoundOnce) {
  EXPECT_EQ(Unary("f32[4]", "{nan, 300, -inf, -1.9}", "s8[4] convert(a)"), "{0, 127, -128, -1}");
  // 2^60 + 2^36 + 1 is just above a tie in f32, and on it once rounded to f64.
  EXPECT_EQ(Unary("s64[]", "1152921573326323713", "f32[] convert(a)  back = s64[] convert(r)"),
            "1152921642045800448");
  EXPECT_EQ(Unary("u16[]", "4660", "u4[4] bitcast-convert(a)"), "{4, 3, 2, 1}");
  EXPECT_EQ(Unary("u8[2]", "{52, 18}", "u16[] bitcast-convert(a)"), "4660");
}

TEST(EvaluatorTest, MovesData) {
  EXPECT_EQ(Result("r = s32[3,1,2] broadcast(m), dimensions={2,0}"), "{{{1, 4}}, {{2, 5}}, {{3, 6}}}");
  EXPECT_EQ(Result("r = pad(v, zero), padding=-1_1_1"), "{0, 1, 0, 3, 0, 2, 0}");
  EXPECT_EQ(Result("a = reverse(m), dimensions={1}  r = concatenate(m, a), dimensions={1}"),
            "{{1, 2, 3, 3, 2, 1}, {4, 5, 6, 6, 5, 4}}");
  EXPECT_EQ(Unary("u64[]", "18446744073709551615", "dynamic-slice(v, a), dynamic_slice_sizes={2}"), "{3, 2}");
  EXPECT_EQ(Unary("s8[]", "-1", "slice(v), slice={[1:4:2]}  u = dynamic-update-slice(v, r, a)"),
            "{1, 2, 3, 2}");
}

TEST(EvaluatorTest, GatherClampsAndScatterDrops) {
  EXPECT_EQ(Unary("s32[2,1]", "{{9}, {-1}}",
                  R"(gather(m, a), offset_dims={1}, collapsed_slice_dims={}, start_index_map={1},
      operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,2})"),
            "{{2, 3}, {4, 5}}");
  EXPECT_EQ(Unary("s32[2]", "{2, 1}", R"(scatter(v, a, m), update_window_dims={1}, inserted_window_dims={},
      scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)"),
            "{3, 5, 8, 8}");
}

TEST(EvaluatorTest, Folds) {
  EXPECT_EQ(Result("r = reduce(m, zero), dimensions={0}, to_apply=sum"), "{5, 7, 9}");
  EXPECT_EQ(Result("r = scan(m, zero), dimensions={1}, is_reverse=true, to_apply=sum"),
            "{{6, 5, 3}, {15, 11, 6}}");
  EXPECT_EQ(Result("r = reduce-window(v, zero), window={size=2 pad=1_0 rhs_dilate=2}, to_apply=sum"),
            "{1, 6, 3}");
  EXPECT_EQ(Unary("s32[3]", "{1, 10, 100}",
                  "select-and-scatter(v, a, zero), window={size=2}, select=at_least, scatter=sum"),
            "{1, 0, 110, 0}");
  EXPECT_EQ(
      Unary("bf16[]", "1",
            "bf16[511] broadcast(a), dimensions={}  s = reduce(r, a), dimensions={0}, to_apply=half_sum"),
      "512");
}

TEST(EvaluatorTest, OrdersTiesByPosition) {
  EXPECT_EQ(Result("i = s32[4] iota(), iota_dimension=0  r = sort(v, i), dimensions={0}, to_apply=by_key"),
            "{1, 2, 3, 3}; {1, 3, 0, 2}");
  EXPECT_EQ(Result("r = topk(v), k=3, largest=true"), "{3, 3, 2}; {0, 2, 3}");
}

TEST(EvaluatorTest, SumsProducts) {
  EXPECT_EQ(Result("r = s32[2,2] dot(m, m), lhs_contracting_dims={1}, rhs_contracting_dims={1}"),
            "{{14, 32}, {32, 77}}");
  const auto convolve = [](std::string_view input, std::string_view attributes) {
    return Unary(
        "s32[2,1,2]", "{{{1, 10}}, {{100, 1000}}}",
        absl::StrCat(input, " reshape(m)  c = convolution(r, a), dim_labels=bf0_oi0->bf0, ", attributes));
  };
  EXPECT_EQ(convolve("s32[1,2,3]", "window={size=2}, feature_group_count=2"), "{{{21, 32}, {5400, 6500}}}");
  EXPECT_EQ(
      convolve("s32[2,1,3]", "window={size=2 stride=3 lhs_dilate=2 rhs_reversal=1}, batch_group_count=2"),
      "{{{10, 3}, {4000, 600}}}");
  EXPECT_EQ(Unary("f32[4]", "{1, 2, 3, 5}", "fft(a), fft_type=RFFT, fft_length={4}  i = s32[3] convert(r)"),
            "{11, -2, -3}");
  EXPECT_EQ(Unary("c64[3]", "{(11, 0), (-2, 3), (-3, 0)}", "fft(a), fft_type=IRFFT, fft_length={4}"),
            "{1, 2, 3, 5}");
}

TEST(EvaluatorTest, FollowsControlFlow) {
  EXPECT_EQ(Unary("s32[]", "3", "while(a), condition=small, body=twice"), "192");
  EXPECT_EQ(Unary("s32[]", "-3", "conditional(a, a, a), branch_computations={twice, opposite}"), "3");
}

TEST(EvaluatorTest, ReadsOneTriangle) {
  EXPECT_EQ(Unary("f32[2,2]", "{{4, nan}, {6, 10}}", "cholesky(a), lower=true"), "{{2, 0}, {3, 1}}");
  EXPECT_EQ(Unary("c64[2,2]", "{{(4, 0), (0, 6)}, {(7, 7), (10, 0)}}", "cholesky(a), lower=false"),
            "{{(2, 0), (0, 3)}, {(0, 0), (1, 0)}}");
  const auto solve = [](std::string_view attributes) {
    return Unary(
        "f32[2,2]", "{{2, nan}, {3, 1}}",
        absl::StrCat("f32[2,2] constant({{2, 4}, {8, 6}})  x = triangular-solve(a, r), ", attributes));
  };
  EXPECT_EQ(solve("lower=true, left_side=true"), "{{1, 2}, {5, 0}}");
  EXPECT_EQ(solve("lower=true, left_side=false"), "{{-5, 4}, {-5, 6}}");
  EXPECT_EQ(solve("lower=true, left_side=true, unit_diagonal=true, transpose_a=TRANSPOSE"),
            "{{-22, -14}, {8, 6}}");
}

// Random123's known answers for a key and a counter of zero.
TEST(EvaluatorTest, GeneratesRandomBits) {
  EXPECT_EQ(Unary("u64[2]", "{0, 0}", "(u64[2], u32[2]) rng-bit-generator(a), algorithm=rng_three_fry"),
            absl::StrCat("{0, 1}; {", 0x6b200159u, ", ", 0x99ba4efeu, "}"));
  EXPECT_EQ(Unary("u64[3]", "{0, 0, 0}", "(u64[3], u32[3]) rng-bit-generator(a), algorithm=rng_philox"),
            absl::StrCat("{0, 1, 0}; {", 0x6627e8d5u, ", ", 0xe169c58du, ", ", 0xbc57ac4cu, "}"));
}

TEST(EvaluatorTest, NamesWhatItCannotRun) {
  EXPECT_THAT(Result(R"(r = s32[] custom-call(), custom_call_target="f")"),
              testing::HasSubstr("cannot run custom-call"));
  EXPECT_EQ(
      Evaluate(*ParseOrDie("main { x = f32[2] parameter(0) }").entry, {Literal(Shape{ElementType::kS32})})
          .status()
          .message(),
      "argument 0 is s32[] but must be f32[2]");
}

}  // namespace
}  // namespace kiln
