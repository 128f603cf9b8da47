#include "xla/passes/simplify_control_flow.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"
#include "xla/passes/region_arguments.h"

namespace kiln {
namespace {

constexpr int64_t kLargestCopiedConstant = 1024;  // In elements.

// Whether a region is better off computing `value` than reading it from memory.
bool IsWorthSinking(Value value) {
  if (value->opcode == Opcode::kConstant) return value.shape().element_count() <= kLargestCopiedConstant;
  return value->opcode == Opcode::kIota || value->opcode == Opcode::kBroadcast;
}

// `arguments` are the values of some of the regions' parameters, by number.
void SinkIntoRegions(Instruction& owner, const std::vector<std::pair<int64_t, Value>>& arguments) {
  struct Sunk {
    Value value;
    int64_t source = -1;  // For a broadcast of anything but a scalar constant, which of the sources that is.
  };
  absl::flat_hash_map<int64_t, Sunk> sunk;
  Values sources;
  for (const auto& [number, value] : arguments) {
    const bool needs_source = value->opcode == Opcode::kBroadcast && !SplatOf(value);
    sunk[number] = {value, needs_source ? std::ssize(sources) : -1};
    if (needs_source) sources.push_back(value->operands[0]);
  }
  const int64_t first_source = PassIntoRegions(owner, sources);
  for (const auto& region : owner.regions) {
    Rewrite(*region, [&](Builder& builder, Instruction& parameter) -> std::optional<Values> {
      if (parameter.opcode != Opcode::kParameter) return std::nullopt;
      const auto found = sunk.find(parameter.get<Axis>().value);
      if (found == sunk.end()) return std::nullopt;
      const auto& [value, source] = found->second;
      Instruction copy = *value.instruction;
      if (copy.opcode == Opcode::kBroadcast) {
        copy.operands = {source < 0 ? builder.Constant(*SplatOf(value))
                                    : region->parameters[first_source + source]->result()};
      }
      return builder.Add(std::move(copy))->results();
    });
  }
}

// The operand that result `index` of a loop or conditional always equals, if any.
Value ForwardedOperand(const Instruction& owner, int index) {
  if (owner.opcode == Opcode::kWhile) {
    const Value initial = owner.operands[index];
    const bool is_fixed =
        IsPassedThrough(owner, index) || AreEqualSplats(initial, owner.regions[1]->results[index]);
    return is_fixed ? initial : Value{};
  }
  Value forwarded;
  for (const auto& branch : owner.regions) {
    const Value result = branch->results[index];
    if (result->opcode != Opcode::kParameter) return {};
    const Value operand = owner.operands[1 + result->get<Axis>().value];
    if (forwarded && forwarded != operand) return {};
    forwarded = operand;
  }
  return forwarded;
}

const Computation* KnownBranch(const Instruction& conditional) {
  const std::optional<Literal> index = SplatOf(conditional.operands[0]);
  if (!index && conditional.regions.size() > 1) return nullptr;
  const uint64_t last = conditional.regions.size() - 1;
  return conditional.regions[!index ? last : std::min<uint64_t>(index->GetInteger(0), last)].get();
}

std::optional<Values> SimplifyOwner(Builder& builder, Instruction& owner,
                                    const absl::flat_hash_map<Value, int>& uses) {
  const bool is_loop = owner.opcode == Opcode::kWhile;
  const ValueSpan arguments = ValueSpan(owner.operands).subspan(is_loop ? 0 : 1);
  if (const Computation* branch = is_loop ? nullptr : KnownBranch(owner)) {
    return builder.Inline(*branch, arguments);
  }

  std::vector<std::pair<int64_t, Value>> sunk;
  for (int number = 0; number < arguments.size(); ++number) {
    if (IsWorthSinking(arguments[number]) && (!is_loop || ForwardedOperand(owner, number))) {
      sunk.emplace_back(number, arguments[number]);
    }
  }
  Values results = owner.results();
  bool forwards = false;
  for (Value& result : results) {
    const Value operand = uses.contains(result) ? ForwardedOperand(owner, result.index) : Value{};
    if (operand) result = operand, forwards = true;
  }
  if (!forwards && sunk.empty()) return std::nullopt;

  // The copy survives even if all its results are bypassed, since it may have side effects.
  Instruction* copy = builder.Add(owner);
  if (!sunk.empty()) SinkIntoRegions(*copy, sunk);
  for (Value& result : results) {
    if (result.instruction == &owner) result.instruction = copy;
  }
  return results;
}

}  // namespace

absl::StatusOr<bool> SimplifyControlFlow(Module& module) {
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    for (Opcode opcode : {Opcode::kWhile, Opcode::kConditional}) {
      if (std::ranges::count(computation.instructions, opcode, &Instruction::opcode) == 0) continue;
      const absl::flat_hash_map<Value, int> uses = CountUses(computation, opcode);
      changed |= Rewrite(computation, [&](Builder& builder, Instruction& instruction) {
        return instruction.opcode == opcode ? SimplifyOwner(builder, instruction, uses) : std::nullopt;
      });
    }
  });
  return changed;
}

}  // namespace kiln
