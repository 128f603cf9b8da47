// Constant folding. It takes only small arrays, and only what gives the same bits as generated code would.
#include <algorithm>
#include <cmath>
#include <limits>

#include "xla/hlo/evaluator.h"
#include "xla/hlo/pattern.h"
#include "xla/passes/queries.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::simplify {
namespace {

using enum Opcode;

constexpr int64_t kMostElements = 1024;  // That the evaluator visits for one instruction.

enum class Folding { kNever, kCopiesBits, kComputes };

Folding FoldingOf(const Instruction& instruction) {
  const ElementType type = instruction.operands[0].type();
  switch (instruction.opcode) {
    case kBitcastConvert:
    case kSelect:
    case kReshape:
    case kTranspose:
    case kReverse:
    case kSlice:
    case kConcatenate:
    case kDynamicSlice:
    case kDynamicUpdateSlice:
    case kGather: return Folding::kCopiesBits;
    case kNegate:
    case kReal:
    case kImag:
    case kConvert:
    case kAdd:
    case kSubtract: return Folding::kComputes;
    // IEEE 754 fixes these on real numbers. The last bit of other functions depends on who computes them.
    case kAbs:
    case kSign:
    case kIsFinite:
    case kCeil:
    case kFloor:
    case kRoundNearestAwayFromZero:
    case kRoundNearestEven:
    case kSqrt:
    case kReducePrecision:
    case kMultiply:
    case kDivide:
    case kRemainder:
    case kMaximum:
    case kMinimum:
    case kComplex:
    case kCompare:
    case kClamp: return IsComplex(type) ? Folding::kNever : Folding::kComputes;
    case kReduce:
      if (!BinaryOpcodeOf(*instruction.regions[0])) return Folding::kNever;
      break;
    default:
      if (!IsElementwise(instruction.opcode)) return Folding::kNever;
  }
  return IsFloat(ComponentType(type)) ? Folding::kNever : Folding::kComputes;
}

// Whether any real or imaginary part of an array of floats satisfies `predicate(magnitude, least normal)`.
bool AnyPart(const Literal& array, bool (*predicate)(double, double)) {
  const ElementType type = ComponentType(array.shape().type);
  if (!IsFloat(type)) return false;
  // Generated code holds narrower floats as f32, in which their own denormals are normal.
  const double least_normal =
      type == ElementType::kF64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  for (int64_t position = 0, count = array.shape().element_count(); position < count; ++position) {
    const std::complex<double> value = array.GetComplex(position);
    if (predicate(std::fabs(value.real()), least_normal) ||
        predicate(std::fabs(value.imag()), least_normal)) {
      return true;
    }
  }
  return false;
}

// Generated code flushes denormals, and the NaNs that it makes have the machine's choice of sign.
bool MayDifferAtRunTime(Opcode opcode, const Literals& operands, const Literal& result) {
  const auto is_denormal = [](double magnitude, double least) { return magnitude > 0 && magnitude < least; };
  const auto may_underflow = [](double magnitude, double least) {
    return magnitude > 0 && magnitude <= least;
  };
  const auto is_nan = [](double magnitude, double) { return std::isnan(magnitude); };
  const bool keeps_nans = opcode == kConvert || opcode == kNegate || opcode == kComplex;
  return std::ranges::any_of(operands,
                             [&](const Literal& operand) { return AnyPart(operand, is_denormal); }) ||
         AnyPart(result, may_underflow) || (!keeps_nans && AnyPart(result, is_nan));
}

// A splat takes the form of a broadcast scalar, which the other rules and the backends recognise.
Value SplatConstant(Builder& builder, const Literal& array) {
  const Shape& shape = array.shape();
  if (shape.rank() == 0 || !array.IsSplat()) return {};
  const Literal scalar(Shape{shape.type}, array.bytes().first(ByteWidth(shape.type)));
  return builder.Broadcast(builder.Constant(scalar), shape.dimensions);
}

}  // namespace

Value FoldConstant(Builder& builder, const Instruction& instruction) {
  if (instruction.opcode == kConstant) return SplatConstant(builder, instruction.get<Literal>());
  int64_t stored = 0, visited = instruction.shape().element_count();
  for (Value operand : instruction.operands) {
    const bool is_stored = operand->opcode == kConstant;
    if (!is_stored && !(operand->opcode == kBroadcast && SplatOf(operand))) return {};
    stored += is_stored ? operand.shape().element_count() : 1;
    if (!is_stored || instruction.opcode == kReduce) {
      visited = std::max(visited, operand.shape().element_count());
    }
  }
  // A result that outgrew its operands would be a splat or a broadcast, written out.
  if (visited > kMostElements || instruction.shape().element_count() > stored) return {};
  const Folding folding = FoldingOf(instruction);
  if (folding == Folding::kNever) return {};

  Literals operands;
  for (Value operand : instruction.operands) {
    const bool is_stored = operand->opcode == kConstant;
    operands.push_back(is_stored ? operand->get<Literal>() : Filled(*SplatOf(operand), operand.dimensions()));
  }
  const Literal result = Evaluate(instruction, operands)->front();
  if (folding == Folding::kComputes && MayDifferAtRunTime(instruction.opcode, operands, result)) return {};
  return builder.Constant(result);
}

}  // namespace kiln::simplify
