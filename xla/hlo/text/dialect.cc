#include "xla/hlo/text/dialect.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/hlo/shape_inference.h"
#include "xla/hlo/verifier.h"

namespace kiln::text {
namespace {

bool IsArray(Value value) { return value.type() != ElementType::kToken; }

// XLA lets the condition of a select, and the bounds of a clamp, be scalars.
void BroadcastScalars(Builder& builder, Instruction& instruction) {
  Values& operands = instruction.operands;
  if (operands.size() != 3) return;
  for (size_t i = 0; i < (instruction.opcode == Opcode::kClamp ? 3 : 1); ++i) {
    if (operands[i].shape().rank() == 0 && IsArray(operands[i])) {
      operands[i] = builder.Broadcast(operands[i], operands[1].dimensions());
    }
  }
}

// XLA lets a reduction accumulate in another floating-point type than its operand's.
void ConvertToAccumulators(Builder& builder, Values& operands) {
  const size_t count = operands.size() / 2;
  for (size_t i = 0; i < count; ++i) {
    const ElementType accumulator = operands[count + i].type();
    if (IsFloat(operands[i].type()) && IsFloat(accumulator)) {
      operands[i] = builder.Convert(operands[i], accumulator);
    }
  }
}

// XLA gives each branch an operand of its own, and lets a pred choose between two.
absl::Status ShareBranchOperands(Scanner& scanner, Builder& builder, Instruction& conditional,
                                 const std::vector<Tree>& operands) {
  std::vector<std::shared_ptr<Computation>>& branches = conditional.regions;
  KILN_REQUIRE(!branches.empty() && operands.size() == branches.size() + 1 && !operands[0].is_tuple,
               "needs an index, and one operand for each branch");
  Value index = operands[0].value;
  if (index.type() == ElementType::kPred) {
    KILN_REQUIRE(branches.size() == 2, "a pred chooses between two branches, not ", branches.size());
    index = builder.Convert(builder.Unary(Opcode::kNot, index), ElementType::kS32);
  }
  Values shared = operands[1].LeafValues();
  absl::flat_hash_map<Value, size_t> positions;
  for (size_t i = 0; i < shared.size(); ++i) positions.emplace(shared[i], i);
  for (size_t i = 2; i < operands.size(); ++i) {
    for (Value value : operands[i].LeafValues()) {
      if (positions.emplace(value, shared.size()).second) shared.push_back(value);
    }
  }
  for (size_t i = 0; i < branches.size(); ++i) {
    Values arguments = operands[i + 1].LeafValues();
    KILN_REQUIRE(branches[i]->ParameterShapes() == ShapesOf(arguments), "branch ", i, " takes ",
                 TupleText(branches[i]->ParameterShapes()), ", not ", TupleText(ShapesOf(arguments)));
    if (arguments == shared) continue;
    if (!scanner.Expand((shared.size() + branches[i]->instructions.size()) * sizeof(Instruction)))
      return scanner.status();
    auto widened = std::make_shared<Computation>(Computation{.name = branches[i]->name});
    Builder inner(widened.get());
    for (Value value : shared) inner.Parameter(value.shape());
    for (Value& argument : arguments) argument = widened->parameters[positions[argument]]->result();
    widened->results = inner.InlineSharingRegions(*branches[i], arguments);
    branches[i] = std::move(widened);
  }
  conditional.operands = {index};
  conditional.operands.insert(conditional.operands.end(), shared.begin(), shared.end());
  return absl::OkStatus();
}

bool Calls(const Instruction& instruction, std::string_view target) {
  return instruction.opcode == Opcode::kCustomCall && instruction.get<CustomCall>().target == target;
}

uint64_t BitCount(const Shape& shape) {
  return shape.element_count() * static_cast<uint64_t>(BitWidth(shape.type));
}

Dimensions MajorToMinor(const Tree& leaf) { return {leaf.layout.rbegin(), leaf.layout.rend()}; }

}  // namespace

absl::StatusOr<Values> AddXlaInstruction(Scanner& scanner, Builder& builder, const Module& module,
                                         Instruction instruction, const Tree& operands, bool has_shapes) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::kSelect || opcode == Opcode::kClamp) BroadcastScalars(builder, instruction);
  if (opcode == Opcode::kReduce || opcode == Opcode::kReduceWindow) {
    ConvertToAccumulators(builder, instruction.operands);
  }
  if (opcode == Opcode::kConditional) {
    KILN_RETURN_IF_ERROR(ShareBranchOperands(scanner, builder, instruction, operands.elements));
  }
  if (IsCollective(opcode) && opcode != Opcode::kCollectivePermute) {
    // An empty list of groups stands for one of every device.
    DeviceGroups& groups = std::get<Collective>(instruction.attributes).groups;
    if (groups.empty() && scanner.Expand(module.device_count() * sizeof(int64_t))) {
      std::vector<int64_t>& all = groups.emplace_back(module.device_count());
      std::iota(all.begin(), all.end(), 0);
    }
  }
  // What a constraint says is in the attribute that any instruction can have.
  if (Calls(instruction, "Sharding")) return instruction.operands;
  if (Calls(instruction, "TopK") && instruction.shapes.size() == 2 && instruction.shape().rank() > 0) {
    instruction.opcode = Opcode::kTopK;
    instruction.attributes = TopK{.k = instruction.shape().dimensions.back()};
  }
  if (has_shapes) {
    KILN_RETURN_IF_ERROR(VerifyShapes(instruction));
  } else {
    KILN_ASSIGN_OR_RETURN(instruction.shapes, InferShapes(instruction));
  }
  KILN_RETURN_IF_ERROR(VerifyDevices(instruction, module));
  KILN_RETURN_IF_ERROR(VerifyLimits(instruction));
  return builder.Add(std::move(instruction))->results();
}

absl::StatusOr<Value> AddBitcast(Builder& builder, const Tree& operand, const Tree& result) {
  const ElementType from = operand.shape.type;
  const ElementType to = result.shape.type;
  KILN_REQUIRE(!operand.is_tiled && !result.is_tiled, "tiled layouts are not supported");
  KILN_REQUIRE(from != ElementType::kToken && to != ElementType::kToken && IsComplex(from) == IsComplex(to) &&
                   BitCount(operand.shape) == BitCount(result.shape),
               "cannot reinterpret ", operand.shape, " as ", result.shape);
  Value value = builder.Transpose(operand.value, MajorToMinor(operand));
  if (BitWidth(to) > BitWidth(from)) {
    value = builder.Reshape(value, {result.shape.element_count(), BitWidth(to) / BitWidth(from)});
  }
  value =
      builder.Reshape(builder.BitcastConvert(value, to), Pick(result.shape.dimensions, MajorToMinor(result)));
  return builder.Transpose(value, InversePermutation(MajorToMinor(result)));
}

}  // namespace kiln::text
