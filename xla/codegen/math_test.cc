#include <cmath>
#include <complex>
#include <limits>

#include "gtest/gtest.h"
#include "xla/codegen/testing/accuracy.h"

namespace kiln {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string Describe(const Target& target) {
  return target.element_features.x86 ? target.features.back() : "portable";
}

class MathTest : public testing::TestWithParam<ElementType> {};

TEST_P(MathTest, StaysWithinBoundsAndGivesTheSameBitsAtEveryWidth) {
  const ElementType type = GetParam();
  for (const MathFunction& function : MathFunctions(type)) {
    for (const Target& target : TestTargets()) {
      SCOPED_TRACE(Describe(target));
      const ElementKernel vector(target, target.vector_bytes / 4, function.On(type));
      const ElementKernel scalar(target, 1, function.On(type));
      for (const auto& operands : {RandomOperands(function, type, 6000), SpecialOperands(function, type)}) {
        const Literal results = vector(operands);
        const WorstError worst = MeasureError(function, target, operands, results);
        EXPECT_LE(worst.ulps, function.bound) << worst.where;
        if (type == kF64 && function.opcode == Opcode::kPower) {  // Scalars have a method of their own.
          EXPECT_LE(MeasureError(function, target, operands, scalar(operands)).ulps, function.bound);
        } else {
          EXPECT_EQ(FirstDifference(scalar(operands), results), std::nullopt) << Name(function.opcode);
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, MathTest, testing::Values(kF32, kF64, kC64, kC128),
                         [](const auto& info) { return std::string(Name(info.param)); });

TEST(MathTest, GivesTheSameBitsInVectorsThatFitNoRegister) {
  const Target target = CappedTarget("");
  for (const ElementType type : {kF32, kF64}) {
    for (const MathFunction& function : MathFunctions(type)) {
      const std::vector<Literal> operands = RandomOperands(function, type, 200);
      const Literal expected = ElementKernel(target, 4, function.On(type))(operands);
      for (const int lanes : {3, 40}) {
        EXPECT_EQ(FirstDifference(ElementKernel(target, lanes, function.On(type))(operands), expected),
                  std::nullopt)
            << Name(function.opcode) << " in " << lanes << " lanes";
      }
    }
  }
}

TEST(MathTest, ReducesTheAnglesThatAreNearestToMultiplesOfAQuarterTurn) {
  const Literal singles = Array(kF32, {0x1.f37c8ap95, 0x1.f9cbe2p7, 0x1.921fb6p0, 0x1.47d0fep34});
  const Literal doubles = Array(kF64, {0x1.6ac5b262ca1ffp849, 0x1.6c6cbc45dc8dep5, 0x1.921fb54442d18p0,
                                       0x1.39c6fd67805a7p18, 0x1.b951f1572eba5p23});
  for (const Literal& angles : {singles, doubles}) {
    for (const MathFunction& function : MathFunctions(angles.shape().type)) {
      if (function.opcode != Opcode::kSin && function.opcode != Opcode::kCos) continue;
      for (const Target& target : TestTargets()) {
        const Literal results = ElementKernel(target, 4, function.On(angles.shape().type))({angles});
        const WorstError worst = MeasureError(function, target, {angles}, results);
        EXPECT_LE(worst.ulps, function.bound) << worst.where;
      }
    }
  }
}

TEST(MathTest, ConstantOperandsChangeNoSpecialValue) {
  const Target target = CappedTarget("");
  for (const ElementType type : {kF32, kF64}) {
    for (const MathFunction& function : MathFunctions(type)) {
      if (function.arity != 2) continue;
      const MathFunction unary = {Opcode::kExp, 1};
      for (const double constant :
           {0.0, 0.5, -0.5, 1.0, -1.0, 2.0, 3.0, -7.0, 2.5, -1.0 / 3, -3.9, 60.5, kInfinity}) {
        ElementOperation operation = function.On(type);
        operation.constant = Literal::Scalar(type, constant);
        const bool is_product = function.opcode == Opcode::kPower && 2 * constant == std::round(2 * constant);
        for (const int lanes : {1, 8}) {
          const ElementKernel kernel(target, lanes, operation);
          for (const Literal& x : {RandomOperands(unary, type, 3000)[0], SpecialOperands(unary, type)[0]}) {
            const Literal y = Array(type, std::vector(x.shape().element_count(), constant));
            const WorstError worst = MeasureError(function, target, {x, y}, kernel({x}));
            EXPECT_LE(worst.ulps, is_product ? 1.5 : function.bound) << worst.where;
          }
        }
      }
    }
  }
}

TEST(MathTest, SaturatesExactly) {
  for (const Target& target : TestTargets()) {
    for (const ElementType type : {kF32, kF64}) {
      const Literal x = Array(type, {-1e30, -800, 0, 800, 1e30});
      const auto apply = [&](Opcode opcode) { return ElementKernel(target, 4, {opcode, {type}, type})({x}); };
      EXPECT_EQ(apply(Opcode::kTanh), Array(type, {-1, -1, 0, 1, 1}));
      EXPECT_EQ(apply(Opcode::kErf), Array(type, {-1, -1, 0, 1, 1}));
      EXPECT_EQ(apply(Opcode::kLogistic), Array(type, {0, 0, 0.5, 1, 1}));
      EXPECT_EQ(apply(Opcode::kExp), Array(type, {0, 0, 1, kInfinity, kInfinity}));
    }
  }
}

TEST(MathTest, ComplexCompositesMatchTheirDefinitions) {
  using Z = std::complex<double>;
  const Z i(0, 1), z(-0.75, 1.25), w(1.5, -0.5);
  const std::pair<Opcode, Z> cases[] = {
      {Opcode::kMultiply, z * w},
      {Opcode::kPower, std::pow(z, w)},
      {Opcode::kAtan2, -i * std::log((w + i * z) / std::sqrt(w * w + z * z))},
      {Opcode::kSign, z / std::abs(z)},
      {Opcode::kRsqrt, 1.0 / std::sqrt(z)},
      {Opcode::kCbrt, std::pow(z, 1.0 / 3)},
      {Opcode::kLogistic, 1.0 / (1.0 + std::exp(-z))},
  };
  for (const ElementType type : {kC64, kC128}) {
    Literal a(Shape{type, {1}}), b(Shape{type, {1}});
    a.SetComplex(0, z);
    b.SetComplex(0, w);
    for (const auto& [opcode, expected] : cases) {
      const Z actual = ElementKernel(CappedTarget(""), 4, {opcode, {type, type}, type})({a, b}).GetComplex(0);
      EXPECT_LT(std::abs(actual - expected), type == kC64 ? 5e-7 : 2e-15) << Name(opcode);
    }
  }
}

TEST(MathTest, ComplexPowersOfZeroAndInfinity) {
  const auto power = [](double base, double exponent) {
    const ElementKernel kernel(CappedTarget(""), 1, {Opcode::kPower, {kC128, kC128}, kC128});
    return kernel({Array(kC128, {base}), Array(kC128, {exponent})}).GetComplex(0);
  };
  EXPECT_EQ(power(0, 0), 1.0);
  EXPECT_EQ(power(0, 2), 0.0);
  EXPECT_EQ(power(1, kInfinity), 1.0);
  EXPECT_EQ(power(kInfinity, 2), kInfinity);
  EXPECT_EQ(power(kInfinity, -1), 0.0);
}

}  // namespace
}  // namespace kiln
