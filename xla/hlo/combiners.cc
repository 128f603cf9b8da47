#include "xla/hlo/combiners.h"

#include <limits>

namespace kiln {

std::optional<Opcode> BinaryOpcodeOf(const Computation& region) {
  if (region.parameters.size() != 2 || region.results.size() != 1) return std::nullopt;
  const Value root = region.results[0];
  const Value a = region.parameters[0]->result(), b = region.parameters[1]->result();
  const bool matches =
      root->operands == Values{a, b} || (IsCommutative(root->opcode) && root->operands == Values{b, a});
  return matches && IsElementwise(root->opcode) ? std::optional(root->opcode) : std::nullopt;
}

bool Commutes(const Computation& region) {
  const std::optional<Opcode> opcode = BinaryOpcodeOf(region);
  return opcode && IsCommutative(*opcode);
}

std::optional<Literal> IdentityOf(Opcode combiner, ElementType type) {
  using enum Opcode;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsFloat(type) && BitWidth(type) < 16) return std::nullopt;  // Some lack infinities, and one lacks zero.
  if (IsComplex(type) && combiner != kAdd) return std::nullopt;   // Times one, an infinity makes a NaN.
  Literal identity(Shape{type});
  switch (combiner) {
    case kOr:
    case kXor: break;
    case kAdd:
      if (IsFloat(ComponentType(type))) identity.SetComplex(0, {-0.0, -0.0});
      break;
    case kAnd: identity.SetInteger(0, type == ElementType::kPred ? 1 : -1); break;
    case kMultiply: identity.SetDouble(0, 1); break;
    case kMinimum: identity.SetDouble(0, kInfinity); break;
    case kMaximum: identity.SetDouble(0, type == ElementType::kPred ? 0 : -kInfinity); break;
    default: return std::nullopt;
  }
  return identity;
}

}  // namespace kiln
