#include "xla/hlo/evaluator.h"

#include <limits>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/hlo/evaluator_internal.h"

namespace kiln {
namespace {

// Narrow elements lie in a wide one from its low bits up.
Literal BitcastBetweenWidths(const Literal& operand, const Shape& shape) {
  const auto as_parts = [](const Literal& array) {
    const ElementType type = array.shape().type;
    const Shape parts = {ComponentType(type), {array.shape().element_count() * (IsComplex(type) ? 2 : 1)}};
    return Literal(parts, array.bytes());
  };
  const Literal from = as_parts(operand);
  Literal to = as_parts(Literal(shape));
  const int from_width = BitWidth(from.shape().type), to_width = BitWidth(to.shape().type);
  for (int64_t bit = 0; bit < to.shape().element_count() * to_width; ++bit) {
    const uint64_t value = (from.GetBits(bit / from_width) >> (bit % from_width)) & 1;
    to.SetBits(bit / to_width, to.GetBits(bit / to_width) | value << (bit % to_width));
  }
  return Literal(shape, to.bytes());
}

Literal EvaluateElementwise(const Instruction& instruction, LiteralSpan operands) {
  const Shape& shape = instruction.shape();
  if (shape.rank() != operands[0].shape().rank()) return BitcastBetweenWidths(operands[0], shape);
  Literal result(shape);
  for (int64_t position = 0, count = shape.element_count(); position < count; ++position) {
    evaluator::EvaluateElement(instruction, operands, position, result);
  }
  return result;
}

Literal EvaluateIota(const Instruction& instruction) {
  Literal counts(instruction.shape().WithType(ElementType::kS64));
  evaluator::ForEachIndex(counts.shape().dimensions, [&](const Dimensions& index, int64_t position) {
    counts.SetInteger(position, index[instruction.get<Axis>().value]);
  });
  return evaluator::Converted(counts, instruction.shape().type);
}

absl::StatusOr<Literals> EvaluateWhile(const Instruction& instruction, LiteralSpan operands) {
  Literals carries(operands.begin(), operands.end());
  while (true) {
    KILN_ASSIGN_OR_RETURN(const Literals proceed, Evaluate(*instruction.regions[0], carries));
    if (proceed[0].GetInteger(0) == 0) return carries;
    KILN_ASSIGN_OR_RETURN(carries, Evaluate(*instruction.regions[1], carries));
  }
}

absl::StatusOr<Literals> EvaluateConditional(const Instruction& instruction, LiteralSpan operands) {
  const uint64_t index = operands[0].GetInteger(0);  // Any index out of range picks the last branch.
  return Evaluate(*instruction.regions[std::min<uint64_t>(index, instruction.regions.size() - 1)],
                  operands.subspan(1));
}

}  // namespace

Literal Filled(const Literal& scalar, const Dimensions& sizes) {
  Literal array(Shape{scalar.shape().type, sizes});
  for (int64_t position = 0, count = Product(sizes); position < count; ++position) {
    evaluator::CopyElement(scalar, 0, array, position);
  }
  return array;
}

int64_t ReadIndex(const Literal& indices, int64_t position) {
  const int64_t value = indices.GetInteger(position);
  return value < 0 && IsUnsigned(indices.shape().type) ? std::numeric_limits<int64_t>::max() : value;
}

absl::StatusOr<Literals> Evaluate(const Instruction& instruction, LiteralSpan operands) {
  using enum Opcode;
  if (IsElementwise(instruction.opcode)) return Literals{EvaluateElementwise(instruction, operands)};
  switch (instruction.opcode) {
    case kConstant: return Literals{instruction.get<Literal>()};
    case kIota: return Literals{EvaluateIota(instruction)};
    case kReshape: return Literals{operands[0].Reshaped(instruction.shape().dimensions)};
    case kBroadcast:
    case kTranspose:
    case kReverse:
    case kSlice:
    case kConcatenate:
    case kPad:
    case kDynamicSlice:
    case kDynamicUpdateSlice: return Literals{evaluator::EvaluateMovement(instruction, operands)};
    case kGather: return Literals{evaluator::EvaluateGather(instruction, operands)};
    case kScatter: return evaluator::EvaluateScatter(instruction, operands);
    case kReduce:
    case kReduceWindow:
    case kScan: return evaluator::EvaluateReduction(instruction, operands);
    case kSelectAndScatter: return evaluator::EvaluateSelectAndScatter(instruction, operands);
    case kDot: return Literals{evaluator::EvaluateDot(instruction, operands)};
    case kConvolution: return Literals{evaluator::EvaluateConvolution(instruction, operands)};
    case kSort: return evaluator::EvaluateSort(instruction, operands);
    case kTopK: return evaluator::EvaluateTopK(instruction, operands[0]);
    case kFft: return Literals{evaluator::EvaluateFft(instruction, operands[0])};
    case kCholesky: return Literals{evaluator::EvaluateCholesky(instruction, operands[0])};
    case kTriangularSolve: return Literals{evaluator::EvaluateTriangularSolve(instruction, operands)};
    case kRngBitGenerator: return evaluator::EvaluateRandomBits(instruction, operands[0]);
    case kCall: return Evaluate(*instruction.regions[0], operands);
    case kWhile: return EvaluateWhile(instruction, operands);
    case kConditional: return EvaluateConditional(instruction, operands);
    case kAfterAll: return Literals{Literal(instruction.shape())};
    case kOptimizationBarrier: return Literals(operands.begin(), operands.end());
    default: return Unimplemented("the reference evaluator cannot run ", Describe(instruction));
  }
}

absl::StatusOr<Literals> Evaluate(const Computation& computation, LiteralSpan arguments) {
  if (arguments.size() != computation.parameters.size()) {
    return InvalidArgument("expected ", computation.parameters.size(), " arguments but got ",
                           arguments.size());
  }
  absl::flat_hash_map<const Instruction*, Literals> known;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Instruction* parameter = computation.parameters[i];
    if (arguments[i].shape() != parameter->shape()) {
      return InvalidArgument("argument ", i, " is ", arguments[i].shape(), " but must be ",
                             parameter->shape());
    }
    known[parameter] = {arguments[i]};
  }
  const auto look_up = [&](ValueSpan values) {
    Literals literals;
    for (Value value : values) literals.push_back(known.at(value.instruction)[value.index]);
    return literals;
  };
  for (const auto& instruction : computation.instructions) {
    if (instruction->opcode == Opcode::kParameter) continue;
    KILN_ASSIGN_OR_RETURN(known[instruction.get()], Evaluate(*instruction, look_up(instruction->operands)));
  }
  return look_up(computation.results);
}

}  // namespace kiln
