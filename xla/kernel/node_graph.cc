#include "xla/kernel/node_graph.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "absl/hash/hash.h"

namespace kiln {
namespace {

using Kind = Node::Kind;

auto Content(const Node& node) {
  return std::tie(node.kind, node.type, node.opcode, node.number, node.detail, node.range.low,
                  node.range.high, node.index, node.operands);
}

bool HoldsIndices(ElementType type) { return IsInteger(type) && BitWidth(type) >= 32; }

// The index that an integer node is known to equal.
std::optional<Index> AsIndex(const Node* node) {
  if (!HoldsIndices(node->type)) return std::nullopt;
  std::optional<Index> index;
  if (node->kind == Kind::kConstant) index = node->literal().GetInteger(0);
  if (node->kind == Kind::kIndexValue) index = node->index;
  // Beyond this the node may have wrapped, or a product of two could.
  constexpr int64_t kLimit = INT32_MAX;
  return index && index->range().Within(IsSigned(node->type) ? -kLimit : 0, kLimit) ? index : std::nullopt;
}

// What an integer operation on known indices equals, so that gathers by computed positions stay regular.
std::optional<Index> FoldIndices(NodeGraph& graph, Opcode opcode, NodeSpan operands) {
  const std::optional<Index> a = AsIndex(operands[0]), b = AsIndex(operands.back());
  if (!a || !b) return std::nullopt;
  switch (opcode) {
    case Opcode::kConvert: return a;
    case Opcode::kAdd: return *a + *b;
    case Opcode::kSubtract: return *a - *b;
    case Opcode::kMultiply:
      if (a->is_constant()) return *b * a->constant();
      if (b->is_constant()) return *a * b->constant();
      return std::nullopt;
    case Opcode::kDivide:
    case Opcode::kRemainder:
      if (a->range().low < 0 || !b->is_constant() || b->constant() <= 0) return std::nullopt;
      return opcode == Opcode::kDivide ? graph.Quotient(*a, b->constant())
                                       : graph.Remainder(*a, b->constant());
    case Opcode::kShiftRightLogical:
      if (a->range().low < 0 || !b->is_constant() || b->constant() < 0) return std::nullopt;
      return graph.Quotient(*a, int64_t{1} << std::min<int64_t>(b->constant(), 32));
    case Opcode::kMaximum:
    case Opcode::kMinimum: {
      const Range difference = (*a - *b).range();
      if (difference.low < 0 && difference.high > 0) return std::nullopt;
      return (difference.low >= 0) == (opcode == Opcode::kMaximum) ? a : b;
    }
    default: return std::nullopt;
  }
}

std::optional<bool> FoldComparison(Comparison::Direction direction, NodeSpan operands) {
  const std::optional<Index> a = AsIndex(operands[0]), b = AsIndex(operands[1]);
  if (!a || !b) return std::nullopt;
  const auto [low, high] = (*a - *b).range();
  const auto decide = [](bool always, bool never) {
    return always || never ? std::optional(always) : std::nullopt;
  };
  switch (direction) {
    case Comparison::Direction::kEq: return decide(low == 0 && high == 0, low > 0 || high < 0);
    case Comparison::Direction::kNe: return decide(low > 0 || high < 0, low == 0 && high == 0);
    case Comparison::Direction::kLt: return decide(high < 0, low >= 0);
    case Comparison::Direction::kLe: return decide(high <= 0, low > 0);
    case Comparison::Direction::kGt: return decide(low > 0, high <= 0);
    case Comparison::Direction::kGe: return decide(low >= 0, high < 0);
  }
}

}  // namespace

size_t NodeGraph::SameContent::operator()(const Node* node) const { return absl::HashOf(Content(*node)); }

bool NodeGraph::SameContent::operator()(const Node* a, const Node* b) const {
  return Content(*a) == Content(*b);
}

const Node* NodeGraph::Intern(Node node) {
  return *unique_.lazy_emplace(&node, [&](const auto& construct) {
    node.age = static_cast<int>(nodes_.size());
    node.variables =
        node.kind == Kind::kVariable ? Only(static_cast<int>(node.number)) : node.index.variables();
    for (const Node* operand : node.operands) node.variables |= operand->variables;
    construct(&nodes_.emplace_back(std::move(node)));
  });
}

const Node* NodeGraph::Constant(const Literal& literal, int64_t position) {
  const ElementType type = literal.shape().type;
  std::array<int64_t, 2> bits = {};
  std::memcpy(bits.data(), &literal.bytes()[position * ByteWidth(type)], ByteWidth(type));
  return Intern({.kind = Kind::kConstant, .type = type, .number = bits[0], .detail = bits[1]});
}

const Node* NodeGraph::Integer(ElementType type, int64_t value) {
  const uint64_t bits = static_cast<uint64_t>(value) & (~uint64_t{0} >> (64 - BitWidth(type)));
  return Intern({.kind = Kind::kConstant, .type = type, .number = static_cast<int64_t>(bits)});
}

const Node* NodeGraph::Argument(int number, ElementType type) {
  return Intern({.kind = Kind::kArgument, .type = type, .number = number});
}

const Node* NodeGraph::IndexValue(const Index& index, ElementType type) {
  if (!HoldsIndices(type)) {
    const bool narrow = index.range().Within(INT32_MIN, INT32_MAX);
    return Convert(IndexValue(index, narrow ? ElementType::kS32 : ElementType::kS64), type);
  }
  if (index.is_constant()) return Integer(type, index.constant());
  return Intern({.kind = Kind::kIndexValue, .type = type, .index = index});
}

const Node* NodeGraph::InRange(const Index& index, int64_t size) {
  const Range range = index.range();
  if (range.Within(0, size - 1)) return Integer(ElementType::kPred, 1);
  if (range.high < 0 || range.low >= size || size <= 0) return Integer(ElementType::kPred, 0);
  return Intern({.kind = Kind::kInRange, .type = ElementType::kPred, .number = size, .index = index});
}

const Node* NodeGraph::Load(ArrayId array, ElementType type, const Index& position, const Node* guard) {
  const std::optional<bool> truth = KnownTruth(guard);
  if (truth == false) return Intern({.kind = Kind::kConstant, .type = type});
  Node load{.kind = Kind::kLoad, .type = type, .number = array, .index = position};
  if (!truth) load.operands = {guard};
  return Intern(std::move(load));
}

const Node* NodeGraph::Elementwise(Opcode opcode, ElementType type, NodeSpan operands,
                                   const Attributes& attributes) {
  Node node{.kind = Kind::kElementwise, .type = type, .opcode = opcode};
  if (const auto* comparison = std::get_if<Comparison>(&attributes)) {
    if (const auto truth = FoldComparison(comparison->direction, operands)) return Integer(type, *truth);
    node.number = static_cast<int64_t>(comparison->direction);
    node.detail = comparison->total_order;
  } else if (const auto* precision = std::get_if<ReducedPrecision>(&attributes)) {
    node.number = precision->exponent_bits;
    node.detail = precision->mantissa_bits;
  } else if (opcode == Opcode::kConvert && operands[0]->type == type) {
    return operands[0];
  } else if (opcode == Opcode::kSelect) {
    if (const auto truth = KnownTruth(operands[0])) return operands[*truth ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  } else if (type == ElementType::kPred && (opcode == Opcode::kAnd || opcode == Opcode::kOr)) {
    for (const int side : {0, 1}) {
      const std::optional<bool> truth = KnownTruth(operands[side]);
      if (truth) return operands[*truth == (opcode == Opcode::kAnd) ? 1 - side : side];
    }
  } else if (HoldsIndices(type)) {
    if (const auto index = FoldIndices(*this, opcode, operands)) return IndexValue(*index, type);
  }
  node.operands.assign(operands.begin(), operands.end());
  return Intern(std::move(node));
}

const Node* NodeGraph::Convert(const Node* operand, ElementType type) {
  return Elementwise(Opcode::kConvert, type, {operand});
}

const Node* NodeGraph::Select(const Node* condition, const Node* on_true, const Node* on_false) {
  return condition ? Elementwise(Opcode::kSelect, on_true->type, {condition, on_true, on_false}) : on_true;
}

const Node* NodeGraph::Both(const Node* guard, const Node* other) {
  const Node* both = guard && other ? Elementwise(Opcode::kAnd, ElementType::kPred, {guard, other})
                                    : (guard ? guard : other);
  return KnownTruth(both) == true ? nullptr : both;
}

Index NodeGraph::Variable(int number, int64_t extent) {
  if (extent == 1) return 0;
  return Index(Intern({.kind = Kind::kVariable, .number = number, .range = {0, extent - 1}}));
}

Index NodeGraph::IndexOf(const Node* integer, Range range) {
  if (range.low == range.high) return range.low;
  const std::optional<Index> known = AsIndex(integer);
  if (known && known->range().Within(range.low, range.high)) return *known;
  return Index(Intern({.kind = Kind::kIndexOf, .range = range, .operands = {integer}}));
}

const Node* NodeGraph::Rebuild(const Node& node, const Index& index, NodeSpan operands) {
  switch (node.kind) {
    case Kind::kIndexValue: return IndexValue(index, node.type);
    case Kind::kInRange: return InRange(index, node.number);
    case Kind::kLoad: return Load(node.array(), node.type, index, operands.empty() ? nullptr : operands[0]);
    case Kind::kElementwise: return Elementwise(node.opcode, node.type, operands, node.attributes());
    default: return &node;
  }
}

std::optional<bool> KnownTruth(const Node* node) {
  if (!node) return true;
  return node->kind == Kind::kConstant ? std::optional(node->number != 0) : std::nullopt;
}

void Substitution::Set(int variable, Index replacement) {
  replaced_ |= Only(variable);
  variables_[variable] = std::move(replacement);
}

void Substitution::Set(const Node* node, const Node* replacement) {
  replaces_nodes_ = true;
  nodes_[node] = replacement;
}

Index Substitution::ApplyToAtom(const Node* atom) {
  if (atom->kind == Kind::kVariable) {
    return atom->variables & replaced_ ? variables_.at(static_cast<int>(atom->number)) : Index(atom);
  }
  if (const auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
  Index result;
  if (atom->kind == Kind::kQuotient) result = graph_->Quotient((*this)(atom->index), atom->number);
  if (atom->kind == Kind::kRemainder) result = graph_->Remainder((*this)(atom->index), atom->number);
  if (atom->kind == Kind::kIndexOf) result = graph_->IndexOf((*this)(atom->operands[0]), atom->range);
  return atoms_[atom] = result;
}

Index Substitution::operator()(const Index& index) {
  if (!Affects(index.variables())) return index;
  Index result = index.constant();
  for (const auto& [atom, coefficient] : index.terms()) result += ApplyToAtom(atom) * coefficient;
  return result;
}

const Node* Substitution::operator()(const Node* node) {
  if (!node || !Affects(node->variables)) return node;
  if (const auto found = nodes_.find(node); found != nodes_.end()) return found->second;
  Nodes operands;
  for (const Node* operand : node->operands) operands.push_back((*this)(operand));
  const Node* result = graph_->Rebuild(*node, (*this)(node->index), operands);
  if (load_rule_ && node->kind == Kind::kLoad && result->kind == Kind::kLoad) result = load_rule_(result);
  return nodes_[node] = result;
}

}  // namespace kiln
