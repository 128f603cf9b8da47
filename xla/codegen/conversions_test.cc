#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "xla/codegen/testing/element_kernel.h"

namespace kiln {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Literal Convert(const Target& target, int lanes, const Literal& x, ElementType to) {
  return ElementKernel(target, lanes, {Opcode::kConvert, {x.shape().type}, to})({x});
}

Literal EveryValue(ElementType type) {
  Literal all(Shape{type, {int64_t{1} << BitWidth(type)}});
  for (int64_t i = 0; i < all.shape().element_count(); ++i) all.SetBits(i, i);
  return all;
}

std::vector<double> Doubles(const Literal& literal) {
  std::vector<double> values(literal.shape().element_count());
  for (int64_t i = 0; i < values.size(); ++i) values[i] = literal.GetDouble(i);
  return values;
}

// Rounding is monotonic, so it is settled by each value, each tie, and the nearest `wide` numbers to the
// ties.
std::vector<double> RoundingCases(ElementType narrow, ElementType wide) {
  std::vector<double> values = Doubles(EveryValue(narrow));
  std::erase_if(values, [](double x) { return !(x >= 0 && x < kInfinity); });
  std::ranges::sort(values);
  std::vector<double> cases = {0, kInfinity, kNan, 1e-37, 3e38};
  for (int i = 1; i < values.size(); ++i) {
    const double half_step = (values[i] - values[i - 1]) / 2;
    for (const double tie : {values[i] - half_step, values[i] + half_step, values[i] * 1.5}) {
      const uint64_t bits = EncodeFloat(wide, tie);
      cases.insert(cases.end(), {values[i], tie, DecodeFloat(wide, bits - 1), DecodeFloat(wide, bits + 1)});
    }
  }
  std::erase_if(cases, [](double x) { return x > 0 && x < std::numeric_limits<float>::min(); });
  for (int i = cases.size() - 1; i >= 0; --i) cases.push_back(-cases[i]);
  return cases;
}

class NarrowFloatTest : public testing::TestWithParam<ElementType> {};

TEST_P(NarrowFloatTest, WidensEveryValueExactly) {
  const Literal all = EveryValue(GetParam());
  const Literal expected = Array(kF32, Doubles(all));
  for (const Target& target : TestTargets()) {
    for (const int lanes : {1, 16}) {
      EXPECT_EQ(FirstDifference(Convert(target, lanes, all, kF32), expected), std::nullopt);
    }
  }
}

TEST_P(NarrowFloatTest, KeepsEveryBitPatternThroughRegisters) {
  const ElementType bits_type = IntegerType(BitWidth(GetParam()), /*is_signed=*/false);
  const Literal all = EveryValue(GetParam());
  for (const Target& target : TestTargets()) {
    for (const int lanes : {1, 16}) {
      const ElementKernel kernel(target, lanes, {Opcode::kBitcastConvert, {GetParam()}, bits_type});
      EXPECT_EQ(FirstDifference(kernel({all}), EveryValue(bits_type)), std::nullopt);
    }
  }
}

TEST_P(NarrowFloatTest, RoundsOnceToNearestEven) {
  for (const ElementType wide : {kF32, kF64}) {
    const Literal cases = Array(wide, RoundingCases(GetParam(), wide));
    const Literal expected = Array(GetParam(), Doubles(cases));
    for (const Target& target : TestTargets()) {
      for (const int lanes : {1, 16}) {
        const std::optional<int64_t> wrong =
            FirstDifference(Convert(target, lanes, cases, GetParam()), expected);
        EXPECT_EQ(wrong, std::nullopt) << cases.GetDouble(wrong.value_or(0));
      }
    }
  }
}

TEST_P(NarrowFloatTest, ConstantsHoldTheirValues) {
  ElementOperation operation = {Opcode::kSelect, {kPred, GetParam(), GetParam()}, GetParam()};
  for (const double value : {-1.5, 0.5, kNan}) {
    operation.constant = Literal::Scalar(GetParam(), value);
    const Literal result =
        ElementKernel(CappedTarget(""), 4, operation)({Array(kPred, {0, 1}), Array(GetParam(), {2, 2})});
    EXPECT_EQ(FirstDifference(result, Array(GetParam(), {value, 2})), std::nullopt);
  }
}

INSTANTIATE_TEST_SUITE_P(Types, NarrowFloatTest,
                         testing::Values(kF4E2M1FN, kF8E3M4, kF8E4M3, kF8E4M3FN, kF8E4M3FNUZ, kF8E4M3B11FNUZ,
                                         kF8E5M2, kF8E5M2FNUZ, kF8E8M0FNU, kF16, kBF16),
                         [](const auto& info) { return std::string(Name(info.param)); });

TEST(ConvertTest, RoundsIntegersToNarrowFloatsOnce) {
  for (const ElementType type : {kS32, kS64}) {
    // One more than a tie, by a bit that neither f32 nor, for s64, f64 can hold.
    const int64_t power = int64_t{1} << (BitWidth(type) - 2);
    Literal x(Shape{type, {2}});
    x.SetInteger(0, power + power / 256 + 1);
    x.SetInteger(1, -(power + power / 256 + 1));
    const double above = static_cast<double>(power) * (1 + 1.0 / 128);
    EXPECT_EQ(Convert(CappedTarget(""), 4, x, kBF16), Array(kBF16, {above, -above}));
  }
}

TEST(ConvertTest, SaturatesFloatsToIntegers) {
  for (const ElementType from : {kF32, kF64}) {
    const Literal x = Array(from, {kNan, -kInfinity, -1e30, -0.9, 1.9, 1e30, kInfinity});
    for (const ElementType to : {kS2, kS4, kS8, kS16, kS32, kS64, kU2, kU4, kU8, kU16, kU32, kU64}) {
      const int64_t most = ~uint64_t{0} >> (64 - BitWidth(to) + IsSigned(to));
      const int64_t least = IsSigned(to) ? ~most : 0;
      Literal expected(Shape{to, {7}});
      for (int i = 0; const int64_t value : std::vector<int64_t>{0, least, least, 0, 1, most, most}) {
        expected.SetInteger(i++, value);
      }
      for (const Target& target : TestTargets()) {
        for (const int lanes : {1, 8}) EXPECT_EQ(Convert(target, lanes, x, to), expected) << Name(to);
      }
    }
  }
}

TEST(ReducePrecisionTest, RoundsTheMantissaThenLimitsTheExponent) {
  for (const ElementType type : {kBF16, kF32, kF64}) {
    const ElementKernel kernel(CappedTarget(""), 4,
                               {Opcode::kReducePrecision, {type}, type, ReducedPrecision{3, 1}});
    const Literal x = Array(type, {1.25, 1.75, -13, 14, 0.22, -0.2, kNan});
    EXPECT_EQ(FirstDifference(kernel({x}), Array(type, {1, 2, -12, kInfinity, 0.25, -0.0, kNan})),
              std::nullopt);
  }
}

}  // namespace
}  // namespace kiln
