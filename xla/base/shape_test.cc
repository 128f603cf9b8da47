#include "xla/base/shape.h"

#include "gtest/gtest.h"

namespace kiln {
namespace {

using enum ElementType;

TEST(ShapeTest, Measures) {
  const Shape shape{kC64, {2, 3}};
  EXPECT_EQ(shape.rank(), 2);
  EXPECT_EQ(shape.byte_size(), 48);
  EXPECT_EQ(shape.ToString(), "c64[2,3]");
  EXPECT_EQ(shape.WithType(kS4).byte_size(), 6);
}

TEST(ShapeTest, ValidShapesCannotOverflow) {
  EXPECT_TRUE((Shape{kF32, {1 << 28, 1 << 28}}).IsValid());
  EXPECT_FALSE((Shape{kF32, {1 << 28, 1 << 28, 2}}).IsValid());
  EXPECT_FALSE((Shape{kF32, {0, int64_t{1} << 32, int64_t{1} << 32}}).IsValid());
  EXPECT_FALSE((Shape{kF32, {-1}}).IsValid());
  EXPECT_FALSE((Shape{kToken, {1}}).IsValid());
}

TEST(ShapeTest, DimensionLists) {
  EXPECT_EQ(RowMajorStrides({2, 3, 4}), (Dimensions{12, 4, 1}));
  EXPECT_EQ(Sequence(2, 5), (Dimensions{5, 6}));
  EXPECT_EQ(Pick({7, 8, 9}, {2, 0}), (Dimensions{9, 7}));
  EXPECT_EQ(Complement(4, {2, 0}), (Dimensions{1, 3}));
  EXPECT_EQ(Joined({1}, {2, 3}), (Dimensions{1, 2, 3}));
  EXPECT_EQ(InversePermutation({1, 2, 0}), (Dimensions{2, 0, 1}));
}

TEST(ElementTypeTest, NamesAndWidthsAgree) {
  for (int i = 0; i <= static_cast<int>(kToken); ++i) {
    const auto type = static_cast<ElementType>(i);
    EXPECT_EQ(ElementTypeNamed(Name(type)), type);
    if (IsInteger(type)) EXPECT_EQ(IntegerType(BitWidth(type), IsSigned(type)), type);
    if (IsComplex(type)) EXPECT_EQ(ComplexType(ComponentType(type)), type);
    if (!IsFloat(type)) continue;
    const FloatFormat& format = FormatOf(type);
    EXPECT_EQ(format.has_sign + format.exponent_bits + format.mantissa_bits, BitWidth(type));
  }
  EXPECT_EQ(ElementTypeNamed("f33"), std::nullopt);
}

}  // namespace
}  // namespace kiln
