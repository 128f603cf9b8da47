#include "xla/passes/unroll_loops.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "xla/hlo/evaluator.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

constexpr int kMostTrips = 8;
constexpr size_t kMostInstructions = 1024;  // Of the unrolled loop.
constexpr int kDeepestExpression = 4;

using KnownCarries = std::vector<std::optional<Literal>>;

// The value of a small expression on integer scalars, if it depends only on constants and known carries.
std::optional<Literal> KnownValue(Value value, const KnownCarries& carries, int depth = 0) {
  if (value.shape().rank() != 0 || !(IsInteger(value.type()) || value.type() == ElementType::kPred)) {
    return std::nullopt;
  }
  if (value->opcode == Opcode::kConstant) return value->get<Literal>();
  if (value->opcode == Opcode::kParameter && !carries.empty()) return carries[value->get<Axis>().value];
  if (!IsElementwise(value->opcode) || depth == kDeepestExpression) return std::nullopt;
  Literals operands;
  for (Value operand : value->operands) {
    const std::optional<Literal> known = KnownValue(operand, carries, depth + 1);
    if (!known) return std::nullopt;
    operands.push_back(*known);
  }
  return Evaluate(*value.instruction, operands)->front();
}

// Runs the loop's counters, which takes care of every kind of step and comparison, and of overflow.
std::optional<int> TripCount(const Instruction& loop, int most_trips) {
  KnownCarries carries;
  for (Value operand : loop.operands) carries.push_back(KnownValue(operand, {}));
  for (int trips = 0; trips <= most_trips; ++trips) {
    const std::optional<Literal> proceed = KnownValue(loop.regions[0]->results[0], carries);
    if (!proceed) return std::nullopt;
    if (proceed->GetInteger(0) == 0) return trips;
    KnownCarries next;
    for (Value result : loop.regions[1]->results) next.push_back(KnownValue(result, carries));
    carries = std::move(next);
  }
  return std::nullopt;
}

// Pads and concatenations are left out: they mark stencils, whose fused copies would recompute each other.
bool IsLight(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kParameter:
    case Opcode::kConstant:
    case Opcode::kIota:
    case Opcode::kBroadcast:
    case Opcode::kReshape: return true;
    case Opcode::kSlice:
    case Opcode::kDynamicSlice: return instruction.shape().element_count() == 1;
    default: return IsElementwise(instruction.opcode);
  }
}

int MostTrips(const Computation& body) {
  if (!std::ranges::all_of(body.instructions, [](const auto& each) { return IsLight(*each); })) return 1;
  return std::clamp<size_t>(kMostInstructions / (body.instructions.size() + 1), 1, kMostTrips);
}

std::optional<Values> Unroll(Builder& builder, Instruction& loop) {
  if (loop.opcode != Opcode::kWhile) return std::nullopt;
  if (std::ranges::any_of(loop.regions[0]->instructions, &Instruction::HasSideEffect)) return std::nullopt;
  const Computation& body = *loop.regions[1];
  const std::optional<int> trips = TripCount(loop, MostTrips(body));
  if (!trips) return std::nullopt;
  Values carries = loop.operands;
  for (int trip = 0; trip < *trips; ++trip) carries = builder.Inline(body, carries);
  return carries;
}

}  // namespace

absl::StatusOr<bool> UnrollLoops(Module& module) { return Rewrite(module, Unroll); }

}  // namespace kiln
