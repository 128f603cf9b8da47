#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/numeric/int128.h"
#include "gtest/gtest.h"
#include "xla/codegen/testing/element_kernel.h"

namespace kiln {
namespace {

using enum ElementType;
using enum Opcode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Two arrays that hold every ordered pair of the values.
std::vector<Literal> Pairs(const Literal& values) {
  const int64_t count = values.shape().element_count();
  std::vector<Literal> pairs = {Literal(Shape{values.shape().type, {count * count}}),
                                Literal(Shape{values.shape().type, {count * count}})};
  for (int64_t i = 0; i < count * count; ++i) {
    pairs[0].SetBits(i, values.GetBits(i / count));
    pairs[1].SetBits(i, values.GetBits(i % count));
  }
  return pairs;
}

// On integers wide enough for nothing but a power to overflow. The caller wraps the result.
uint64_t IntegerResult(Opcode opcode, int bits, absl::int128 x, absl::int128 y) {
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  const uint64_t unsigned_x = static_cast<uint64_t>(x) & mask;
  const int shift = y >= 0 && y < bits ? static_cast<int>(y) : bits;
  const auto low = [](absl::int128 value) { return static_cast<uint64_t>(value); };
  switch (opcode) {
    case kAbs: return low(x < 0 ? -x : x);
    case kNegate: return low(-x);
    case kSign: return (x > 0) - (x < 0);
    case kNot: return low(~x);
    case kPopulationCount: return std::popcount(unsigned_x);
    case kCountLeadingZeros: return bits - std::bit_width(unsigned_x);
    case kSubtract: return low(x - y);
    case kMultiply: return low(x) * low(y);
    case kDivide: return y == 0 ? mask : low(x / y);
    case kRemainder: return low(y == 0 ? x : x % y);
    case kMaximum: return low(std::max(x, y));
    case kShiftLeft: return low(absl::int128(absl::uint128(unsigned_x) << shift));
    case kShiftRightLogical: return low(absl::int128(unsigned_x) >> shift);
    case kShiftRightArithmetic:
      return low(absl::int128(static_cast<int64_t>(unsigned_x << (64 - bits))) >> (64 - bits + shift));
    default: break;
  }
  if (y < 0) return x == 1 || x == -1 ? (y % 2 == 0 ? 1 : low(x)) : 0;
  uint64_t power = 1;
  for (uint64_t square = low(x); y > 0; y /= 2, square *= square) power *= y % 2 == 0 ? 1 : square;
  return power;
}

class IntegerTest : public testing::TestWithParam<ElementType> {
 protected:
  Literal Expected(Opcode opcode, const Literal& x, const Literal& y) const {
    const auto element = [&](const Literal& array, int64_t i) {
      return IsSigned(type_) ? absl::int128(array.GetInteger(i)) : absl::int128(array.GetBits(i));
    };
    Literal expected(x.shape());
    for (int64_t i = 0; i < x.shape().element_count(); ++i) {
      expected.SetInteger(i, IntegerResult(opcode, BitWidth(type_), element(x, i), element(y, i)));
    }
    return expected;
  }

  Literal Values() const {
    const int bits = BitWidth(type_);
    const uint64_t top = uint64_t{1} << (bits - 1);
    const std::vector<uint64_t> numbers = {0,    1,   2,       3,       7,          -1ul,      -2ul,
                                           -7ul, top, top - 1, top / 3, bits - 1ul, bits + 0ul};
    Literal values(Shape{type_, {std::ssize(numbers)}});
    for (int i = 0; i < numbers.size(); ++i) values.SetInteger(i, numbers[i]);
    return values;
  }

  const ElementType type_ = GetParam();
};

TEST_P(IntegerTest, EveryOperandHasADefinedResult) {
  const std::vector<Literal> operands = Pairs(Values());
  for (const Opcode opcode :
       {kAbs, kNegate, kSign, kNot, kPopulationCount, kCountLeadingZeros, kSubtract, kMultiply, kDivide,
        kRemainder, kMaximum, kPower, kShiftLeft, kShiftRightLogical, kShiftRightArithmetic}) {
    const Literal expected = Expected(opcode, operands[0], operands[1]);
    for (const auto& [isa, lanes] : {std::pair("", 1), {"", 16}, {"AVX2", 8}}) {
      const ElementKernel kernel(CappedTarget(isa), lanes, {opcode, {type_, type_}, type_});
      EXPECT_EQ(FirstDifference(kernel(operands), expected), std::nullopt)
          << Name(opcode) << " in " << lanes << " lanes";
    }
  }
}

TEST_P(IntegerTest, ConstantOperandsGiveTheSameResults) {
  const Literal x = Values();
  for (const Opcode opcode : {kDivide, kRemainder, kPower, kShiftLeft}) {
    for (const int64_t constant : {0, -1, 7}) {
      Literal y(x.shape());
      for (int i = 0; i < x.shape().element_count(); ++i) y.SetInteger(i, constant);
      const ElementKernel kernel(
          CappedTarget(""), 8,
          {opcode, {type_, type_}, type_, {}, Literal::ScalarFromBits(type_, y.GetBits(0))});
      EXPECT_EQ(FirstDifference(kernel({x}), Expected(opcode, x, y)), std::nullopt)
          << Name(opcode) << " by " << constant;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, IntegerTest,
                         testing::Values(kS2, kS4, kS8, kS16, kS32, kS64, kU4, kU8, kU32, kU64),
                         [](const auto& info) { return std::string(Name(info.param)); });

TEST(FloatTest, ExtremaPropagateNanAndOrderZeros) {
  for (const ElementType type : {kBF16, kF32, kF64}) {
    const std::vector<double> ascending = {-kInfinity, -1, -0.0, 0.0, 2, kInfinity, kNan};
    const int count = ascending.size();
    const Literal values = Array(type, ascending);
    for (const Opcode opcode : {kMaximum, kMinimum}) {
      std::vector<double> expected;
      for (int i = 0; i < count; ++i) {
        for (int j = 0; j < count; ++j) {
          expected.push_back(
              ascending[opcode == kMaximum || std::max(i, j) == count - 1 ? std::max(i, j) : std::min(i, j)]);
        }
      }
      ElementOperation operation = {opcode, {type, type}, type};
      for (const Target& target : TestTargets()) {
        for (const int lanes : {1, 16}) {
          EXPECT_EQ(
              FirstDifference(ElementKernel(target, lanes, operation)(Pairs(values)), Array(type, expected)),
              std::nullopt);
        }
      }
      for (int i = 0; i < count; ++i) {
        operation.constant = Literal::Scalar(type, ascending[i]);
        const Literal row = Array(type, absl::MakeSpan(expected).subspan(i * count, count));
        EXPECT_EQ(FirstDifference(ElementKernel(CappedTarget(""), 16, operation)({values}), row),
                  std::nullopt)
            << ascending[i];
      }
    }
  }
}

TEST(FloatTest, FastMinMaxIgnoresNanInTheSecondOperand) {
  const Target target = HostTarget({.cpu_enable_fast_min_max = true}).value();
  const ElementKernel kernel(target, 4, {kMaximum, {kF32, kF32}, kF32});
  EXPECT_EQ(kernel({Array(kF32, {1, 1}), Array(kF32, {kNan, 2})}), Array(kF32, {1, 2}));
}

TEST(FloatTest, RoundsToIntegers) {
  const Literal x = Array(kF32, {-2.5, -0.25, 0x1.fffffep-2, 0.5, 1.5, 8388609, kNan});
  const std::pair<Opcode, std::vector<double>> cases[] = {
      {kRoundNearestAwayFromZero, {-3, -0.0, 0, 1, 2, 8388609, kNan}},
      {kRoundNearestEven, {-2, -0.0, 0, 0, 2, 8388609, kNan}},
      {kFloor, {-3, -1, 0, 0, 1, 8388609, kNan}},
      {kCeil, {-2, -0.0, 1, 1, 2, 8388609, kNan}},
      {kSign, {-1, -1, 1, 1, 1, 1, kNan}},
  };
  for (const Target& target : TestTargets()) {
    for (const auto& [opcode, expected] : cases) {
      const Literal actual = ElementKernel(target, 4, {opcode, {kF32}, kF32})({x});
      EXPECT_EQ(FirstDifference(actual, Array(kF32, expected)), std::nullopt) << Name(opcode);
    }
  }
}

TEST(FloatTest, TotalOrderSortsZerosAndNans) {
  for (const ElementType type : {kF8E5M2, kF16, kF32, kF64}) {
    const std::vector<Literal> operands =
        Pairs(Array(type, {-kNan, -kInfinity, -1, -0.0, 0.0, 1, kInfinity, kNan}));
    const Comparison less = {Comparison::Direction::kLt, /*total_order=*/true};
    const Literal actual =
        ElementKernel(CappedTarget(""), 8, {kCompare, {type, type}, kPred, less})(operands);
    for (int i = 0; i < 64; ++i) EXPECT_EQ(actual.GetInteger(i), i / 8 < i % 8) << Name(type) << i;
  }
}

TEST(FloatTest, NarrowResultsAreRoundedToTheirType) {
  const auto apply = [](Opcode opcode, ElementType type, double x, double y) {
    return ElementKernel(CappedTarget(""), 4,
                         {opcode, {type, type}, type})({Array(type, {x}), Array(type, {y})});
  };
  EXPECT_EQ(apply(kAdd, kBF16, 256, 3), Array(kBF16, {260}));
  EXPECT_EQ(apply(kMultiply, kF16, 256, 256), Array(kF16, {kInfinity}));
  EXPECT_EQ(apply(kNegate, kF8E4M3FNUZ, 0, 0), Array(kF8E4M3FNUZ, {0}));
  EXPECT_EQ(apply(kCeil, kF8E3M4, 15.5, 0), Array(kF8E3M4, {kInfinity}));
}

TEST(PredTest, ArithmeticIsLogic) {
  const std::vector<Literal> operands = Pairs(Array(kPred, {0, 1}));
  const auto apply = [&](Opcode opcode, Attributes attributes = {}) {
    return ElementKernel(CappedTarget(""), 4, {opcode, {kPred, kPred}, kPred, attributes})(operands);
  };
  EXPECT_EQ(apply(kAdd), Array(kPred, {0, 1, 1, 1}));
  EXPECT_EQ(apply(kMultiply), Array(kPred, {0, 0, 0, 1}));
  EXPECT_EQ(apply(kNot), Array(kPred, {1, 1, 0, 0}));
  EXPECT_EQ(apply(kCompare, Comparison{Comparison::Direction::kLt}), Array(kPred, {0, 1, 0, 0}));
}

}  // namespace
}  // namespace kiln
