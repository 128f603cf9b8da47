#include "xla/hlo/pattern.h"

#include "gtest/gtest.h"
#include "xla/hlo/builder.h"

namespace kiln::pattern {
namespace {

using enum Opcode;

class PatternTest : public testing::Test {
 protected:
  const Shape shape_{ElementType::kF32, {4}};
  Computation computation_;
  Builder builder_{&computation_};
  const Value a_ = builder_.Parameter(shape_);
  const Value b_ = builder_.Parameter(shape_);
  Value x_, y_;
};

TEST_F(PatternTest, CapturesNestedOperands) {
  const Value negated = builder_.Unary(kNegate, b_);
  const Value sum = builder_.Binary(kAdd, a_, negated);
  Value inner;
  ASSERT_TRUE(Match(sum, Op(kAdd, &x_, Both(&inner, Op(kNegate, &y_)))));
  EXPECT_EQ(x_, a_);
  EXPECT_EQ(y_, b_);
  EXPECT_EQ(inner, negated);
  EXPECT_TRUE(Match(sum, Op(kAdd)));
  EXPECT_TRUE(Match(sum, Op(kAdd, a_, Any())));
  EXPECT_FALSE(Match(sum, Op(kAdd, b_, Any())));
  EXPECT_FALSE(Match(sum, Op(kAdd, Any())));
  EXPECT_FALSE(Match(sum, Op(kAdd, Op(kNegate), Any())));
  EXPECT_TRUE(Match(sum, AnyOrder(kAdd, Op(kNegate), Any())));
}

TEST_F(PatternTest, BacktracksIntoAnEarlierChoice) {
  const Value difference = builder_.Binary(kSubtract, builder_.Binary(kAdd, a_, b_), b_);
  ASSERT_TRUE(Match(difference, Op(kSubtract, AnyOrder(kAdd, &x_, &y_), Same(&x_))));
  EXPECT_EQ(x_, b_);
  EXPECT_EQ(y_, a_);
}

TEST_F(PatternTest, MaybeLooksThroughOneOperation) {
  EXPECT_TRUE(Match(builder_.Unary(kAbs, a_), Maybe(kAbs, a_)));
  EXPECT_TRUE(Match(a_, Maybe(kAbs, a_)));
  EXPECT_FALSE(Match(builder_.Unary(kExp, a_), Maybe(kAbs, a_)));
}

TEST_F(PatternTest, SeesSplatsThroughBroadcasts) {
  const Value two = builder_.Reshape(builder_.Splat(shape_, 2), {2, 2});
  EXPECT_TRUE(Match(two, Splat(2)));
  EXPECT_FALSE(Match(two, Splat(3)));
  Literal scalar;
  ASSERT_TRUE(Match(two, AnySplat(&scalar)));
  EXPECT_EQ(scalar, Literal::Scalar(ElementType::kF32, 2));

  Literal mixed(shape_);
  mixed.SetDouble(3, 1);
  EXPECT_FALSE(Match(builder_.Constant(mixed), AnySplat(&scalar)));
}

TEST_F(PatternTest, OnlyFloatsHaveTwoZeros) {
  EXPECT_TRUE(IsSplatOf(builder_.Splat(shape_, -0.0), -0.0));
  EXPECT_FALSE(IsSplatOf(builder_.Splat(shape_, -0.0), 0.0));
  EXPECT_TRUE(IsSplatOf(builder_.Splat({ElementType::kS32, {4}}, 0), -0.0));
}

}  // namespace
}  // namespace kiln::pattern
