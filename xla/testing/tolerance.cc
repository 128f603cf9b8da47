#include "xla/testing/tolerance.h"

#include <algorithm>
#include <cmath>

namespace kiln {
namespace {

using enum Opcode;

constexpr double kUlps = 32, kNarrowUlps = 4, kTransformUlps = 256;
constexpr int kTf32MantissaBits = 10;

bool MayUseWinograd(const Instruction& instruction) {
  const Convolution& convolution = instruction.get<Convolution>();
  const Dimensions kernel = Pick(instruction.operands[1].dimensions(), convolution.kernel_layout);
  return instruction.shape().type == ElementType::kF32 && !convolution.highest_precision &&
         kernel == Dimensions{kernel[0], kernel[1], 3, 3} && std::min(kernel[0], kernel[1]) >= 32;
}

double OwnTolerance(const Instruction& instruction) {
  const ElementType type = ComponentType(instruction.shape().type);
  if (!IsFloat(type)) return 0;
  const int bits = FormatOf(type).mantissa_bits;
  // A GPU may round the factors, which shows only if they are not small whole numbers.
  if (instruction.opcode == kDot) return std::ldexp(kNarrowUlps, -std::min(bits, kTf32MantissaBits));
  if (IsNarrowFloat(type)) return std::ldexp(kNarrowUlps, -bits);
  double ulps = instruction.opcode == kConvolution || instruction.opcode == kFft ? kTransformUlps : kUlps;
  if (instruction.opcode == kReduce) {  // Each term may add an error, in the evaluator too.
    ulps += static_cast<double>(
        Product(Pick(instruction.operands[0].dimensions(), instruction.get<Axes>().values)));
  }
  return std::ldexp(ulps, -bits);
}

}  // namespace

bool IsCorrectlyRounded(const Instruction& instruction) {
  switch (const Opcode opcode = instruction.opcode) {
    case kAbs:
    case kSign:
    case kSqrt:
    case kDivide: return !IsComplex(instruction.operands[0].type());
    case kPower: return IsInteger(instruction.shape().type);
    case kConvolution: return !MayUseWinograd(instruction);
    case kAtan2:
    case kFft:
    case kCholesky:
    case kTriangularSolve: return false;
    default: return opcode < kRsqrt || opcode > kErf;
  }
}

absl::flat_hash_map<const Instruction*, double> Tolerances(const Computation& computation) {
  absl::flat_hash_map<const Instruction*, double> tolerances;
  for (const auto& instruction : computation.instructions) {
    if (instruction->opcode == kRoundNearestEven) continue;
    double inherited = -1;
    for (const Value operand : instruction->operands) {
      if (const auto found = tolerances.find(operand.instruction); found != tolerances.end()) {
        inherited = std::max(inherited, found->second);
      }
    }
    if (inherited >= 0 || !IsCorrectlyRounded(*instruction)) {
      tolerances[instruction.get()] = std::max(inherited, OwnTolerance(*instruction));
    }
  }
  return tolerances;
}

}  // namespace kiln
