#include "xla/codegen/testing/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "absl/strings/str_format.h"

namespace kiln {
namespace {

using enum Opcode;
using Long = long double;
using Z = LongComplex;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <Long (*function)(Long)>
Z Unary(Z x, Z) {
  return function(x.real());
}

template <Long (*function)(Long, Long)>
Z Binary(Z x, Z y) {
  return function(x.real(), y.real());
}

Long Rsqrt(Long x) { return 1 / std::sqrt(x); }
Long Logistic(Long x) { return 1 / (1 + std::exp(-x)); }

constexpr MathFunction kRealFunctions[] = {
    {kExp, 1, Unary<expl>, 1.3},     {kExpm1, 1, Unary<expm1l>, 2},        {kLog, 1, Unary<logl>, 1},
    {kLog1p, 1, Unary<log1pl>, 1.1}, {kLogistic, 1, Unary<Logistic>, 2.6}, {kTanh, 1, Unary<tanhl>, 2.7},
    {kErf, 1, Unary<erfl>, 1.4},     {kSin, 1, Unary<sinl>, 0.9},          {kCos, 1, Unary<cosl>, 0.9},
    {kTan, 1, Unary<tanl>, 0.9},     {kCbrt, 1, Unary<cbrtl>, 0.51},       {kRsqrt, 1, Unary<Rsqrt>, 1.5},
    {kPower, 2, Binary<powl>, 0.9},  {kAtan2, 2, Binary<atan2l>, 0.9},     {kRemainder, 2, Binary<fmodl>, 0},
};

Z ComplexExpm1(Z z, Z) {
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - 1.0L;
  const Long half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine, std::exp(z).imag()};
}

Z ComplexLog1p(Z z, Z) {
  if (!(std::abs(z) < 0.5)) return std::log(z + 1.0L);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(z + 1.0L)};
}

constexpr MathFunction kComplexFunctions[] = {
    {kAbs, 1, [](Z z, Z) { return Z(std::abs(z)); }, 1.3},
    {kDivide, 2, [](Z a, Z b) { return a / b; }, 4},
    {kSqrt, 1, [](Z z, Z) { return std::sqrt(z); }, 2.5},
    {kExp, 1, [](Z z, Z) { return std::exp(z); }, 3},
    {kExpm1, 1, ComplexExpm1, 4},
    {kLog, 1, [](Z z, Z) { return std::log(z); }, 1.5},
    {kLog1p, 1, ComplexLog1p, 2},
    {kSin, 1, [](Z z, Z) { return std::sin(z); }, 4},
    {kCos, 1, [](Z z, Z) { return std::cos(z); }, 4},
    {kTan, 1, [](Z z, Z) { return std::tan(z); }, 7},
    {kTanh, 1, [](Z z, Z) { return std::tanh(z); }, 7},
};

struct Limits {
  int digits;
  Long least_normal;
  Long largest;
};

Limits LimitsOf(ElementType type) {
  const auto limits = [](auto x) {
    using Traits = std::numeric_limits<decltype(x)>;
    return Limits{Traits::digits, Traits::min(), Traits::max()};
  };
  return ComponentType(type) == ElementType::kF32 ? limits(0.0f) : limits(0.0);
}

// The error of one part, in units of the last place of `size`.
double PartError(Long actual, Long expected, Long size, const Limits& limits, bool flushes, bool is_complex) {
  if (std::isnan(expected) || std::isnan(actual)) {
    return std::isnan(expected) == std::isnan(actual) ? 0 : kInfinity;
  }
  if (std::isinf(actual) && std::abs(expected) > limits.largest) return actual * expected > 0 ? 0 : kInfinity;
  if (actual == 0 && expected == 0) {
    return is_complex || std::signbit(actual) == std::signbit(expected) ? 0 : kInfinity;
  }
  if (std::isinf(expected)) return kInfinity;
  // Below the normal range, all that counts is to stay there.
  if (flushes && std::max(std::abs(expected), std::abs(actual)) <= limits.least_normal * 1.000001) return 0;
  const Long difference = std::abs(actual - expected);
  if (flushes && is_complex && difference < limits.least_normal) return 0;
  return std::ldexp(difference,
                    limits.digits - 1 - std::ilogb(std::clamp(size, limits.least_normal, limits.largest)));
}

Z Element(const Literal& literal, int64_t position) {
  return IsComplex(literal.shape().type) ? Z(literal.GetComplex(position)) : Z(literal.GetDouble(position));
}

// Arrays of the type, whose real and imaginary parts are numbered in one sequence, with `part` giving each.
std::vector<Literal> Operands(const MathFunction& function, ElementType type, int64_t count, auto part) {
  std::vector<Literal> operands;
  for (int k = 0, parts = 0; k < function.arity; ++k, parts += IsComplex(type) ? 2 : 1) {
    Literal& operand = operands.emplace_back(Shape{type, {count}});
    for (int64_t i = 0; i < count; ++i) {
      const double real = part(i, parts);
      IsComplex(type) ? operand.SetComplex(i, {real, part(i, parts + 1)}) : operand.SetDouble(i, real);
    }
  }
  return operands;
}

}  // namespace

ElementOperation MathFunction::On(ElementType type) const {
  return {opcode, std::vector(arity, type), opcode == kAbs ? ComponentType(type) : type};
}

absl::Span<const MathFunction> MathFunctions(ElementType type) {
  if (IsComplex(type)) return kComplexFunctions;
  return kRealFunctions;
}

std::vector<Literal> RandomOperands(const MathFunction& function, ElementType type, int64_t count) {
  std::mt19937_64 random(1);
  const auto uniform = [&](double size) { return std::uniform_real_distribution<Long>(-size, size)(random); };
  const ElementType part_type = ComponentType(type);
  std::vector<Literal> operands = Operands(function, type, count, [&](int64_t i, int) -> double {
    if (i % 3 == 0) return DecodeFloat(part_type, random() >> (64 - BitWidth(part_type)));
    return i % 3 == 1 ? std::copysign(std::exp2(uniform(12)), uniform(1)) : uniform(4);
  });
  if (function.opcode == kPower) {  // Half get exponents that spread the results over the whole range.
    for (int64_t i = 0; i < count; i += 2) {
      const double base = std::abs(operands[0].GetDouble(i));
      operands[0].SetDouble(i, base);
      operands[1].SetDouble(i, uniform(std::log(LimitsOf(type).largest)) / std::log(base));
    }
  }
  return operands;
}

std::vector<Literal> SpecialOperands(const MathFunction& function, ElementType type) {
  const Limits limits = LimitsOf(type);
  std::vector<double> values = {std::numeric_limits<double>::quiet_NaN()};
  for (const double value :
       std::initializer_list<Long>{0, limits.least_normal, 0.5, 1, 2, 3, limits.largest, kInfinity}) {
    values.insert(values.end(), {value, -value});
  }
  const auto power = [&](int exponent) -> int64_t { return std::pow(values.size(), exponent); };
  return Operands(function, type, power(function.arity * (IsComplex(type) ? 2 : 1)),
                  [&](int64_t i, int part) { return values[i / power(part) % values.size()]; });
}

WorstError MeasureError(const MathFunction& function, const Target& target,
                        absl::Span<const Literal> operands, const Literal& results) {
  const ElementType type = operands.front().shape().type;
  const Limits limits = LimitsOf(type);
  const bool flushes = target.element_features.flushes_denormals;
  const auto is_flushed = [&](Long x) { return flushes && x != 0 && std::abs(x) < limits.least_normal; };
  const auto text = [&](Z z) {
    return IsComplex(type) ? absl::StrFormat("%.17g%+.17gi", z.real(), z.imag())
                           : absl::StrFormat("%.17g", z.real());
  };
  WorstError worst;
  for (int64_t i = 0; i < results.shape().element_count(); ++i) {
    const Z x = Element(operands.front(), i), y = Element(operands.back(), i), actual = Element(results, i);
    if (std::ranges::any_of(std::array{x.real(), x.imag(), y.real(), y.imag()}, is_flushed)) continue;
    const Z expected = function.reference(x, y);
    // C asks no more of an infinite quotient than that one part be infinite.
    if (function.opcode == kDivide && std::isinf(std::abs(expected)) && std::isinf(std::abs(actual))) {
      continue;
    }
    const Long size = std::fmax(std::abs(expected.real()), std::abs(expected.imag()));
    const double ulps =
        std::max(PartError(actual.real(), expected.real(), size, limits, flushes, IsComplex(type)),
                 PartError(actual.imag(), expected.imag(), size, limits, flushes, IsComplex(type)));
    if (ulps <= worst.ulps) continue;
    worst = {ulps, absl::StrFormat("%s(%s%s) is %s, not %s", Name(function.opcode), text(x),
                                   function.arity == 2 ? ", " + text(y) : "", text(actual), text(expected))};
  }
  return worst;
}

}  // namespace kiln
