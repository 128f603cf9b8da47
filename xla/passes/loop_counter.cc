#include "xla/passes/loop_counter.h"

namespace kiln {
namespace {

// Small enough that a short sum of them cannot overflow.
std::optional<int64_t> SmallConstant(Value value) {
  if (value->opcode != Opcode::kConstant || !IsSigned(value.type()) || BitWidth(value.type()) < 32) {
    return std::nullopt;
  }
  constexpr int64_t kLimit = 1 << 26;
  const int64_t constant = value->get<Literal>().GetInteger(0);
  return -kLimit < constant && constant < kLimit ? std::optional(constant) : std::nullopt;
}

}  // namespace

std::optional<Progression> LoopCounter::Follow(Value value, int depth) const {
  if (value == parameter) return Progression{0, 1};
  if (const std::optional<int64_t> constant = SmallConstant(value)) return Progression{*constant, 0};
  if ((value->opcode != Opcode::kAdd && value->opcode != Opcode::kSubtract) || depth == 4) {
    return std::nullopt;
  }
  const auto a = Follow(value->operands[0], depth + 1), b = Follow(value->operands[1], depth + 1);
  if (!a || !b) return std::nullopt;
  const int sign = value->opcode == Opcode::kAdd ? 1 : -1;
  return Progression{a->first + sign * b->first, a->step + sign * b->step};
}

std::optional<LoopCounter> FindLoopCounter(const Instruction& loop) {
  const Value test = loop.regions[0]->results[0];
  if (test->opcode != Opcode::kCompare || test->get<Comparison>().direction != Comparison::Direction::kLt) {
    return std::nullopt;
  }
  const std::optional<int64_t> trips = SmallConstant(test->operands[1]);
  if (test->operands[0]->opcode != Opcode::kParameter || trips.value_or(0) <= 0) return std::nullopt;
  const int64_t number = test->operands[0]->get<Axis>().value;
  const Computation& body = *loop.regions[1];
  const LoopCounter counter{body.parameters[number]->result(), *trips};
  const bool counts =
      SmallConstant(loop.operands[number]) == 0 && counter.Follow(body.results[number]) == Progression{1, 1};
  return counts ? std::optional(counter) : std::nullopt;
}

}  // namespace kiln
