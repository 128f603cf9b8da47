#include "xla/base/literal.h"

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "gtest/gtest.h"

namespace kiln {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

TEST(FloatTest, NarrowValuesRoundToNearestEven) {
  for (int i = static_cast<int>(kF4E2M1FN); i <= static_cast<int>(kBF16); ++i) {
    const auto type = static_cast<ElementType>(i);
    for (uint64_t bits = 0; bits < uint64_t{1} << BitWidth(type); ++bits) {
      const double value = DecodeFloat(type, bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(EncodeFloat(type, value), bits) << Name(type);
      const double next = DecodeFloat(type, bits + 1);
      if (!std::isfinite(next) || std::abs(next) <= std::abs(value)) continue;
      const double middle = (value + next) / 2;
      ASSERT_EQ(EncodeFloat(type, std::nextafter(middle, value)), bits) << Name(type);
      ASSERT_EQ(EncodeFloat(type, std::nextafter(middle, next)), bits + 1) << Name(type);
      // With no mantissa, the significand is always odd.
      ASSERT_EQ(EncodeFloat(type, middle), bits + (type == kF8E8M0FNU ? 1 : bits % 2)) << Name(type);
    }
  }
}

TEST(FloatTest, AgreesWithTheHardwareOnF32) {
  std::mt19937_64 generator(0);
  for (int i = 0; i < 100000; ++i) {
    const double value =
        std::ldexp(static_cast<int32_t>(generator()), static_cast<int>(generator() % 320) - 200);
    const float rounded = static_cast<float>(value);
    ASSERT_EQ(EncodeFloat(kF32, value), std::bit_cast<uint32_t>(rounded)) << value;
    ASSERT_EQ(DecodeFloat(kF32, std::bit_cast<uint32_t>(rounded)), rounded);
  }
}

TEST(FloatTest, EachFormatHasItsOwnEnds) {
  const auto rounded = [](ElementType type, double value) {
    return DecodeFloat(type, EncodeFloat(type, value));
  };
  EXPECT_EQ(rounded(kF16, 65519), 65504);
  EXPECT_EQ(rounded(kF16, -65520), -kInfinity);
  EXPECT_EQ(rounded(kF8E4M3FN, 464), 448);
  EXPECT_TRUE(std::isnan(rounded(kF8E4M3FN, 465)));
  EXPECT_EQ(EncodeFloat(kF8E5M2FNUZ, kInfinity), 0x80);
  EXPECT_EQ(EncodeFloat(kF8E5M2FNUZ, -1e-30), 0);
  EXPECT_EQ(rounded(kF4E2M1FN, -kInfinity), -6);
  EXPECT_TRUE(std::isnan(rounded(kF8E8M0FNU, 0)));
  EXPECT_EQ(rounded(kF8E8M0FNU, 1e-300), std::ldexp(1, -127));
  EXPECT_EQ(EncodeFloat(kBF16, std::nan("")), 0x7FC0);
}

TEST(LiteralTest, IntegersWrapAndDoublesSaturate) {
  Literal literal(Shape{kS4, {2}});
  literal.SetInteger(1, 13);
  EXPECT_EQ(literal.GetInteger(1), -3);
  EXPECT_EQ(literal.GetBits(1), 13);
  EXPECT_EQ(Literal::Scalar(kS4, 13).GetInteger(0), 7);
  EXPECT_EQ(Literal::Scalar(kS64, -kInfinity).GetInteger(0), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(Literal::Scalar(kU64, 1e30).GetBits(0), std::numeric_limits<uint64_t>::max());
  EXPECT_EQ(Literal::Scalar(kS32, -2.9).GetInteger(0), -2);
  EXPECT_EQ(Literal::Scalar(kPred, 2).GetBits(0), 1);
}

TEST(LiteralTest, ComparesBits) {
  Literal literal(Shape{kC64, {2}});
  literal.SetComplex(1, {1, -2});
  EXPECT_EQ(literal.GetComplex(1), std::complex<double>(1, -2));
  EXPECT_FALSE(literal.IsSplat());
  literal.SetComplex(0, {1, -2});
  EXPECT_TRUE(literal.IsSplat());
  EXPECT_FALSE(Literal(Shape{kF32, {0}}).IsSplat());
  EXPECT_FALSE(literal == literal.Reshaped({1, 2}));
  EXPECT_FALSE(Literal::Scalar(kF32, 0.0) == Literal::Scalar(kF32, -0.0));
  EXPECT_TRUE(Literal::Scalar(kF32, std::nan("")) == Literal::Scalar(kF32, std::nan("")));
}

}  // namespace
}  // namespace kiln
