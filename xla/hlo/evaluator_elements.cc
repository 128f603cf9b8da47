// Elementwise operations, one element at a time, in the widest type of each kind.
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <utility>

#include "absl/log/log.h"
#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

using enum Opcode;
using Complex = std::complex<double>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

uint64_t LowBits(int count) { return count == 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

uint64_t IntegerPower(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) power *= base;
  }
  return power;
}

// Operands are extended to 64 bits as `type` says, and the caller wraps the result.
uint64_t ApplyToIntegers(Opcode opcode, ElementType type, uint64_t a, uint64_t b) {
  const bool is_signed = IsSigned(type);
  const uint64_t width = BitWidth(type), pattern = a & LowBits(width);
  const int64_t signed_a = a, signed_b = b;
  const bool less = is_signed ? signed_a < signed_b : a < b;
  const bool negative = is_signed && signed_a < 0;
  switch (opcode) {
    case kAbs: return negative ? -a : a;
    case kNegate: return -a;
    case kSign: return negative ? -1 : a != 0;
    case kNot: return ~a & LowBits(width);
    case kPopulationCount: return std::popcount(pattern);
    case kCountLeadingZeros: return width - std::bit_width(pattern);
    case kAdd: return type == ElementType::kPred ? a | b : a + b;
    case kSubtract: return (a - b) & LowBits(width);
    case kMultiply: return a * b;
    case kDivide:
      if (b == 0) return -1;
      return !is_signed ? a / b : signed_b == -1 ? -a : signed_a / signed_b;
    case kRemainder:
      if (b == 0) return a;
      return !is_signed ? a % b : signed_b == -1 ? 0 : signed_a % signed_b;
    case kMaximum: return less ? b : a;
    case kMinimum: return less ? a : b;
    case kPower: return is_signed && signed_b < 0 && signed_a != 1 && signed_a != -1 ? 0 : IntegerPower(a, b);
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft: return b < width ? a << b : 0;
    case kShiftRightLogical: return b < width ? pattern >> b : 0;
    case kShiftRightArithmetic:
      return static_cast<int64_t>(a << (64 - width)) >> (64 - width + std::min(b, width - 1));
    default: LOG(FATAL) << opcode << " is not defined on " << type;
  }
}

double Maximum(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return kNan;
  return a > b || (a == b && !std::signbit(a)) ? a : b;
}

double ApplyToReals(Opcode opcode, double a, double b) {
  switch (opcode) {
    case kAbs: return std::fabs(a);
    case kNegate: return -a;
    case kSign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case kIsFinite: return std::isfinite(a);
    case kCeil: return std::ceil(a);
    case kFloor: return std::floor(a);
    case kRoundNearestAwayFromZero: return std::round(a);
    case kRoundNearestEven: return std::nearbyint(a);
    case kSqrt: return std::sqrt(a);
    case kRsqrt: return 1 / std::sqrt(a);
    case kCbrt: return std::cbrt(a);
    case kExp: return std::exp(a);
    case kExpm1: return std::expm1(a);
    case kLog: return std::log(a);
    case kLog1p: return std::log1p(a);
    case kLogistic: return a < 0 ? std::exp(a) / (1 + std::exp(a)) : 1 / (1 + std::exp(-a));
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTan: return std::tan(a);
    case kTanh: return std::tanh(a);
    case kErf: return std::erf(a);
    case kReal: return a;
    case kImag: return 0;
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return a / b;
    case kRemainder: return std::fmod(a, b);
    case kMaximum: return Maximum(a, b);
    case kMinimum: return std::isnan(a) || std::isnan(b) ? kNan : -Maximum(-a, -b);
    case kPower: return std::pow(a, b);
    case kAtan2: return std::atan2(a, b);
    default: LOG(FATAL) << opcode << " is not defined on real floats";
  }
}

std::pair<double, double> Parts(Complex z) { return {z.real(), z.imag()}; }

// These two keep their digits near zero.
Complex Expm1(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  if (!(std::abs(z) < 1)) return std::exp(z) - 1.0;
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine, std::exp(z).imag()};
}
Complex Log1p(Complex z) {
  if (!(std::abs(z) < 0.5)) return std::log(1.0 + z);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(1.0 + z)};
}

// A real result is returned as the real part.
Complex ApplyToComplex(Opcode opcode, Complex a, Complex b) {
  constexpr Complex kI = {0, 1};
  switch (opcode) {
    case kAbs: return std::hypot(a.real(), a.imag());
    case kNegate: return -a;
    case kSign: return a == 0.0 ? Complex() : a / std::abs(a);
    case kSqrt: return std::sqrt(a);
    case kRsqrt: return 1.0 / std::sqrt(a);
    case kCbrt: return std::pow(a, 1.0 / 3);
    case kExp: return std::exp(a);
    case kExpm1: return Expm1(a);
    case kLog: return std::log(a);
    case kLog1p: return Log1p(a);
    case kLogistic: return 1.0 / (1.0 + std::exp(-a));
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTan: return std::tan(a);
    case kTanh: return std::tanh(a);
    case kReal: return a.real();
    case kImag: return a.imag();
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply:  // The plain formula: operator* would turn some NaNs into infinities.
      return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
    case kDivide: return a / b;
    case kMaximum: return Parts(a) >= Parts(b) ? a : b;
    case kMinimum: return Parts(a) <= Parts(b) ? a : b;
    case kPower: return b == 0.0 ? 1.0 : std::pow(a, b);
    case kAtan2: return -kI * std::log((b + kI * a) / std::sqrt(b * b + a * a));
    default: LOG(FATAL) << opcode << " is not defined on complex numbers";
  }
}

void Apply(Opcode opcode, const Literal& a, const Literal& b, int64_t position, Literal& result) {
  const ElementType type = a.shape().type;
  if (IsComplex(type)) {
    const Complex value = ApplyToComplex(opcode, a.GetComplex(position), b.GetComplex(position));
    if (IsComplex(result.shape().type)) return result.SetComplex(position, value);
    result.SetDouble(position, value.real());
  } else if (IsFloat(type)) {
    result.SetDouble(position, ApplyToReals(opcode, a.GetDouble(position), b.GetDouble(position)));
  } else {
    result.SetInteger(position,
                      ApplyToIntegers(opcode, type, a.GetInteger(position), b.GetInteger(position)));
  }
}

bool Compare(Comparison comparison, const Literal& a, const Literal& b, int64_t position) {
  const ElementType type = a.shape().type;
  const std::partial_ordering order =
      IsComplex(type) ? Parts(a.GetComplex(position)) <=> Parts(b.GetComplex(position))
      : IsFloat(type) && !comparison.total_order ? a.GetDouble(position) <=> b.GetDouble(position)
                                                 : TotalOrderKey(a, position) <=> TotalOrderKey(b, position);
  switch (comparison.direction) {
    case Comparison::Direction::kEq: return order == 0;
    case Comparison::Direction::kNe: return order != 0;
    case Comparison::Direction::kLt: return order < 0;
    case Comparison::Direction::kLe: return order <= 0;
    case Comparison::Direction::kGt: return order > 0;
    case Comparison::Direction::kGe: return order >= 0;
  }
}

// Bits that do not fit are remembered in the last one, so that rounding again to a narrower type is right.
double RoundToOdd(uint64_t magnitude) {
  const int dropped = std::max<int>(std::bit_width(magnitude) - std::numeric_limits<double>::digits, 0);
  return std::ldexp(static_cast<double>(magnitude >> dropped | ((magnitude & LowBits(dropped)) != 0)),
                    dropped);
}

uint64_t Saturate(double value, ElementType type) {
  const int magnitude_bits = BitWidth(type) - IsSigned(type);
  const double limit = std::ldexp(1.0, magnitude_bits);
  if (std::isnan(value)) return 0;
  if (value >= limit) return LowBits(magnitude_bits);
  if (!IsSigned(type)) return static_cast<uint64_t>(std::max(value, 0.0));
  return static_cast<int64_t>(std::max(value, -limit));
}

void Convert(const Literal& operand, int64_t position, Literal& result) {
  const ElementType from = operand.shape().type, to = result.shape().type;
  if (from == to) return CopyElement(operand, position, result, position);
  Complex value;
  if (IsComplex(from)) {
    value = operand.GetComplex(position);
  } else if (IsFloat(from)) {
    value = operand.GetDouble(position);
  } else {
    const int64_t integer = operand.GetInteger(position);
    if (IsInteger(to)) return result.SetInteger(position, integer);
    const bool negative = IsSigned(from) && integer < 0;
    const uint64_t magnitude = negative ? -static_cast<uint64_t>(integer) : integer;
    const double rounded =
        ComponentType(to) == ElementType::kF64 ? static_cast<double>(magnitude) : RoundToOdd(magnitude);
    value = negative ? -rounded : rounded;
  }
  switch (KindOf(to)) {
    case ElementKind::kComplex: return result.SetComplex(position, value);
    case ElementKind::kFloat: return result.SetDouble(position, value.real());
    case ElementKind::kPred: return result.SetInteger(position, value != 0.0);
    default: return result.SetInteger(position, Saturate(value.real(), to));
  }
}

double ReducePrecision(ReducedPrecision precision, const Literal& operand, int64_t position) {
  const ElementType type = operand.shape().type;
  double value = operand.GetDouble(position);
  if (!std::isfinite(value)) return value;
  if (const int64_t dropped = FormatOf(type).mantissa_bits - precision.mantissa_bits; dropped > 0) {
    const uint64_t bits = operand.GetBits(position);
    value = DecodeFloat(type, (bits + LowBits(dropped - 1) + (bits >> dropped & 1)) & ~LowBits(dropped));
  }
  if (precision.exponent_bits < FormatOf(type).exponent_bits) {
    const int bias = (1 << (precision.exponent_bits - 1)) - 1;
    if (std::fabs(value) >= std::ldexp(1.0, bias + 1)) return std::copysign(kInfinity, value);
    if (std::fabs(value) < std::ldexp(1.0, 1 - bias)) return std::copysign(0.0, value);
  }
  return value;
}

double MultiplyAdd(ElementType type, double a, double b, double c) {
  return type == ElementType::kF64 ? std::fma(a, b, c) : std::fmaf(a, b, c);
}

}  // namespace

int64_t TotalOrderKey(const Literal& array, int64_t position) {
  const ElementType type = array.shape().type;
  if (IsUnsigned(type)) return array.GetInteger(position) ^ std::numeric_limits<int64_t>::min();
  if (!IsFloat(type)) return array.GetInteger(position);
  const int64_t bits = std::bit_cast<int64_t>(array.GetDouble(position));
  return bits < 0 ? bits ^ std::numeric_limits<int64_t>::max() : bits;
}

ElementType WidestType(ElementType type) {
  if (IsComplex(type)) return ElementType::kC128;
  return IsFloat(type) ? ElementType::kF64 : IntegerType(64, IsSigned(type));
}

Literal Converted(const Literal& array, ElementType type) {
  if (array.shape().type == type) return array;
  Literal result(array.shape().WithType(type));
  for (int64_t position = 0, count = array.shape().element_count(); position < count; ++position) {
    Convert(array, position, result);
  }
  return result;
}

void EvaluateElement(const Instruction& instruction, LiteralSpan operands, int64_t position,
                     Literal& result) {
  const Literal& first = operands.front();
  const auto real = [&](int operand) { return operands[operand].GetDouble(position); };
  switch (instruction.opcode) {
    case kConvert: return Convert(first, position, result);
    case kBitcastConvert: return CopyElement(first, position, result, position);
    case kReducePrecision:
      return result.SetDouble(position,
                              ReducePrecision(instruction.get<ReducedPrecision>(), first, position));
    case kComplex: return result.SetComplex(position, {real(0), real(1)});
    case kCompare:
      return result.SetInteger(position,
                               Compare(instruction.get<Comparison>(), first, operands[1], position));
    case kSelect:
      return CopyElement(operands[first.GetInteger(position) ? 1 : 2], position, result, position);
    case kClamp:
      Apply(kMaximum, operands[1], first, position, result);
      return Apply(kMinimum, result, operands[2], position, result);
    case kMultiplyAdd:
      return result.SetDouble(position, MultiplyAdd(first.shape().type, real(0), real(1), real(2)));
    default: return Apply(instruction.opcode, first, operands.back(), position, result);
  }
}

}  // namespace kiln::evaluator
