#include "xla/passes/hoist_loop_invariants.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"
#include "xla/passes/region_arguments.h"

namespace kiln {
namespace {

// Hoisted work runs even if the loop does not, so it must end and must not be able to fail.
bool CanMove(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kParameter:
    case Opcode::kCall:
    case Opcode::kWhile:
    case Opcode::kConditional:
    case Opcode::kCustomCall:
    case Opcode::kAfterAll:
    case Opcode::kOptimizationBarrier: return false;
    // Gathering ahead of the loop would hold an array that the user divided to save memory.
    default: return !IsCollective(instruction.opcode) && !instruction.HasSideEffect();
  }
}

// `bytes_read` is the size of the arrays in memory from which a fused kernel would compute the instruction.
bool IsWorthHoisting(const Instruction& instruction, int64_t bytes_read) {
  switch (instruction.opcode) {
    case Opcode::kConstant:
    case Opcode::kIota:
    case Opcode::kBroadcast:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kDynamicSlice:
    case Opcode::kConcatenate:
    case Opcode::kPad:
    case Opcode::kBitcastConvert: return false;
    case Opcode::kTranspose:
    case Opcode::kGather: break;
    default:
      // Results that do not fuse into their users are stored in any case.
      if (!IsElementwise(instruction.opcode)) return true;
  }
  return instruction.shape().byte_size() <= bytes_read;
}

struct Invariants {
  std::vector<Instruction*> all, worth_hoisting;  // In the body's order.
};

Invariants FindInvariants(const Instruction& loop) {
  const Computation& body = *loop.regions[1];
  absl::flat_hash_map<const Instruction*, int64_t> bytes_read;  // Has an entry for each invariant.
  for (int number = 0; number < body.parameters.size(); ++number) {
    if (IsPassedThrough(loop, number)) bytes_read[body.parameters[number]] = loop.shapes[number].byte_size();
  }
  Invariants invariants;
  for (const auto& instruction : body.instructions) {
    const auto is_invariant = [&](Value operand) { return bytes_read.contains(operand.instruction); };
    if (!std::ranges::all_of(instruction->operands, is_invariant) || !CanMove(*instruction)) continue;
    const int64_t size = instruction->shape().byte_size();
    int64_t read = instruction->opcode == Opcode::kConstant ? size : 0;
    for (Value operand : instruction->operands) read = std::max(read, bytes_read.at(operand.instruction));
    const bool hoist = IsWorthHoisting(*instruction, read);
    bytes_read[instruction.get()] = hoist ? size : std::min(read, size);
    invariants.all.push_back(instruction.get());
    if (hoist) invariants.worth_hoisting.push_back(instruction.get());
  }
  return invariants;
}

// Copies every invariant out and passes every hoisted one back in; dead code elimination keeps what is used.
std::optional<Values> Hoist(Builder& builder, Instruction& loop) {
  if (loop.opcode != Opcode::kWhile) return std::nullopt;
  const Invariants invariants = FindInvariants(loop);
  if (invariants.worth_hoisting.empty()) return std::nullopt;

  Computation& body = *loop.regions[1];
  const Values results = loop.results();
  absl::flat_hash_map<Value, Value> outside;
  for (size_t i = 0; i < loop.operands.size(); ++i) outside[body.parameters[i]->result()] = loop.operands[i];
  for (Instruction* original : invariants.all) {
    Instruction* copy = builder.Add(*original);
    for (Value& operand : copy->operands) operand = outside.at(operand);
    for (Value result : original->results()) outside[result] = copy->result(result.index);
  }
  Values hoisted;
  for (Instruction* original : invariants.worth_hoisting) {
    for (Value result : original->results()) hoisted.push_back(outside.at(result));
  }
  absl::flat_hash_map<const Instruction*, Values> parameters;
  for (int64_t number = PassIntoRegions(loop, hoisted); Instruction* original : invariants.worth_hoisting) {
    Values& replacement = parameters[original];
    while (replacement.size() < original->shapes.size())
      replacement.push_back(body.parameters[number++]->result());
  }
  Rewrite(body, [&](Builder&, Instruction& instruction) {
    const auto found = parameters.find(&instruction);
    return found == parameters.end() ? std::nullopt : std::optional(found->second);
  });
  if (results.empty()) builder.Add(loop);  // Nothing else would keep it.
  return results;
}

}  // namespace

absl::StatusOr<bool> HoistLoopInvariants(Module& module) { return Rewrite(module, Hoist); }

}  // namespace kiln
