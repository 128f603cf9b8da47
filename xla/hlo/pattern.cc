#include "xla/hlo/pattern.h"

#include <cmath>

namespace kiln {
namespace {

bool OnlyRearranges(Opcode opcode) {
  return opcode == Opcode::kBroadcast || opcode == Opcode::kReshape || opcode == Opcode::kTranspose ||
         opcode == Opcode::kReverse || opcode == Opcode::kSlice;
}

const Literal* UniformSource(Value value) {
  // Bounded, so that asking at each link of a long chain is not quadratic.
  constexpr int kMaxSteps = 8;
  for (int step = 0; step < kMaxSteps && OnlyRearranges(value->opcode); ++step) value = value->operands[0];
  if (value->opcode != Opcode::kConstant) return nullptr;
  const Literal& literal = value->get<Literal>();
  constexpr size_t kMostBytes = 4096;  // Likewise for each use. Simplify makes a broadcast of a longer splat.
  return literal.bytes().size() <= kMostBytes && literal.IsSplat() ? &literal : nullptr;
}

}  // namespace

std::optional<Literal> SplatOf(Value value) {
  const Literal* source = UniformSource(value);
  if (source == nullptr) return std::nullopt;
  if (source->shape().rank() == 0) return *source;
  return Literal(Shape{value.type()}, source->bytes().first(ByteWidth(value.type())));
}

bool IsSplatOf(Value value, double number) {
  const Literal* source = UniformSource(value);
  if (source == nullptr) return false;
  const std::complex<double> element = source->GetComplex(0);
  const bool has_two_zeros = IsFloat(ComponentType(value.type()));
  return element == number && (!has_two_zeros || std::signbit(element.real()) == std::signbit(number));
}

}  // namespace kiln
