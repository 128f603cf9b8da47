#include "xla/kernel/node.h"

#include <algorithm>
#include <array>
#include <utility>

namespace kiln {
namespace {

bool IsVariable(const Node* atom) { return atom->kind == Node::Kind::kVariable; }

bool Precedes(const Node* a, const Node* b) {
  const auto key = [](const Node* atom) {
    return std::pair(IsVariable(atom) ? atom->number : INT64_MAX, atom->age);
  };
  return key(a) < key(b);
}

}  // namespace

bool Index::is_affine() const { return terms_.empty() || IsVariable(terms_.back().atom); }

Range Index::range() const {
  Range range{constant_, constant_};
  for (const auto& [atom, coefficient] : terms_) {
    const int64_t first = coefficient * atom->range.low, last = coefficient * atom->range.high;
    range.low += std::min(first, last);
    range.high += std::max(first, last);
  }
  return range;
}

VariableSet Index::variables() const {
  VariableSet set = 0;
  for (const Term& term : terms_) set |= term.atom->variables;
  return set;
}

VariableSet Index::irregular_variables() const {
  VariableSet set = 0;
  for (const Term& term : terms_) set |= IsVariable(term.atom) ? 0 : term.atom->variables;
  return set;
}

int64_t Index::Stride(int variable) const {
  for (const auto& [atom, coefficient] : terms_) {
    if (IsVariable(atom) && atom->number == variable) return coefficient;
  }
  return 0;
}

Index Index::Without(int variable) const {
  Index rest(constant_);
  for (const Term& term : terms_) {
    if (!IsVariable(term.atom) || term.atom->number != variable) rest.terms_.push_back(term);
  }
  return rest;
}

Index operator+(const Index& a, const Index& b) {
  Index sum(a.constant_ + b.constant_);
  const Index::Term *left = a.terms_.begin(), *right = b.terms_.begin();
  while (left != a.terms_.end() && right != b.terms_.end()) {
    if (left->atom != right->atom) {
      sum.terms_.push_back(Precedes(left->atom, right->atom) ? *left++ : *right++);
      continue;
    }
    const int64_t coefficient = left->coefficient + right->coefficient;
    if (coefficient != 0) sum.terms_.push_back({left->atom, coefficient});
    ++left;
    ++right;
  }
  sum.terms_.insert(sum.terms_.end(), left, a.terms_.end());
  sum.terms_.insert(sum.terms_.end(), right, b.terms_.end());
  return sum;
}

Index operator*(Index index, int64_t factor) {
  if (factor == 0) return 0;
  for (Index::Term& term : index.terms_) term.coefficient *= factor;
  index.constant_ *= factor;
  return index;
}

Indices Sum(Indices a, const Indices& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  return a;
}

Literal Node::literal() const {
  const std::array<int64_t, 2> bits = {number, detail};
  return {Shape{type, {}}, {reinterpret_cast<const std::byte*>(bits.data()), size_t(ByteWidth(type))}};
}

Attributes Node::attributes() const {
  if (opcode == Opcode::kCompare) return Comparison{static_cast<Comparison::Direction>(number), detail != 0};
  if (opcode == Opcode::kReducePrecision) return ReducedPrecision{number, detail};
  return {};
}

int ElementwiseCost(Opcode opcode, ElementType type) {
  const int parts = IsComplex(type) ? 4 : 1;
  switch (opcode) {
    case Opcode::kReal:
    case Opcode::kImag:
    case Opcode::kComplex:
    case Opcode::kBitcastConvert: return 0;
    case Opcode::kDivide:
    case Opcode::kSqrt:
    case Opcode::kRsqrt: return 8 * parts;
    case Opcode::kRemainder:
    case Opcode::kExp:
    case Opcode::kExpm1:
    case Opcode::kLog:
    case Opcode::kLog1p:
    case Opcode::kLogistic:
    case Opcode::kTanh:
    case Opcode::kErf:
    case Opcode::kSin:
    case Opcode::kCos: return 20 * parts;
    case Opcode::kTan:
    case Opcode::kCbrt:
    case Opcode::kPower:
    case Opcode::kAtan2: return 40 * parts;
    case Opcode::kAbs: return IsComplex(type) ? 20 : 1;
    default: return parts;
  }
}

}  // namespace kiln
