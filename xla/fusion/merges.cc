#include "xla/fusion/merges.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace kiln {
namespace {

// Numbers expressions so that those which differ only in the order of commutative operands are equal.
class ValueNumbers {
 public:
  // Of the combiner's results, where argument i stands for argument i + `rotation`.
  std::vector<int> Of(const Combiner& combiner, int64_t rotation) {
    absl::flat_hash_map<const Node*, int> numbers;
    const int64_t arguments = 2 * std::ssize(combiner.results);
    ForEachNode(combiner.results, [&](const Node* node) {
      std::vector<int> operands;
      for (const Node* operand : node->operands) operands.push_back(numbers.at(operand));
      Node shape = *node;
      if (node->kind == Node::Kind::kArgument) shape.number = (node->number + rotation) % arguments;
      if (node->Is(Opcode::kMultiplyAdd)) {
        shape.opcode = Opcode::kMultiply;
        operands = {Number(shape, {operands[0], operands[1]}), operands[2]};
        shape.opcode = Opcode::kAdd;
      }
      numbers[node] = Number(shape, std::move(operands));
    });
    std::vector<int> results;
    for (const Node* result : combiner.results) results.push_back(numbers.at(result));
    return results;
  }

 private:
  int Number(const Node& node, std::vector<int> operands) {
    if (IsCommutative(node.opcode)) std::ranges::sort(operands);
    const Key key = {node.kind, node.type, node.opcode, node.number, node.detail, std::move(operands)};
    return known_.emplace(key, known_.size()).first->second;
  }

  using Key = std::tuple<Node::Kind, ElementType, Opcode, int64_t, int64_t, std::vector<int>>;
  absl::flat_hash_map<Key, int> known_;
};

bool Commutes(const Combiner& combiner) {
  ValueNumbers numbers;
  return numbers.Of(combiner, 0) == numbers.Of(combiner, std::ssize(combiner.results));
}

// Whether it keeps one of two tuples, as argmax does.
bool Selects(const Combiner& combiner) {
  return std::ranges::all_of(combiner.results, [](const Node* result) {
    if (!result->Is(Opcode::kSelect) && !result->Is(Opcode::kMaximum) && !result->Is(Opcode::kMinimum)) {
      return false;
    }
    return std::ranges::all_of(NodeSpan(result->operands).last(2),
                               [](const Node* operand) { return operand->kind == Node::Kind::kArgument; });
  });
}

// Whether the integer grows from each term of the stage to the next.
bool Ascends(const Stage& stage, const Node* term) {
  const VariableSet combined = stage.LoopsOfKind(Loop::Kind::kCombined);
  if (term->Is(Opcode::kAdd)) {  // A device's share starts at an offset.
    const int moving = term->operands[0]->variables & combined ? 0 : 1;
    if (term->operands[1 - moving]->variables & combined) return false;
    term = term->operands[moving];
  }
  if (term->kind != Node::Kind::kIndexValue || (term->index.irregular_variables() & combined)) return false;
  if (!term->index.range().Within(0, BitWidth(term->type) == 32 ? INT32_MAX : INT64_MAX)) return false;
  int64_t reach = 0;
  for (int loop = stage.loop_count() - 1; loop >= 0; --loop) {
    if (!(combined & Only(loop))) continue;
    if (term->index.Stride(loop) <= reach) return false;
    reach += term->index.Stride(loop) * (stage.loops[loop].extent - 1);
  }
  return true;
}

// The combiner, applied first to the tuple whose element `position` is less.
Nodes InOrderOf(NodeGraph& graph, const Combiner& combiner, int position) {
  const int count = static_cast<int>(combiner.results.size());
  const auto argument = [&](int side, int i) {
    return graph.Argument(side * count + i, combiner.results[i]->type);
  };
  const Node* in_order =
      graph.Elementwise(Opcode::kCompare, ElementType::kPred, {argument(0, position), argument(1, position)},
                        Comparison{Comparison::Direction::kLe});
  Nodes earlier, later;
  for (int i = 0; i < count; ++i) {
    earlier.push_back(graph.Select(in_order, argument(0, i), argument(1, i)));
    later.push_back(graph.Select(in_order, argument(1, i), argument(0, i)));
  }
  return combiner.Apply(graph, earlier, later);
}

}  // namespace

void FindMerges(Stage& reduction, NodeGraph& graph) {
  Combiner& combiner = reduction.combiner;
  if (Commutes(combiner)) {
    combiner.merges = combiner.results;
    return;
  }
  const auto position = std::ranges::find_if(
      reduction.stores, [&](const Store& store) { return Ascends(reduction, store.value); });
  if (position == reduction.stores.end() || !Selects(combiner)) return;
  combiner.merges = InOrderOf(graph, combiner, static_cast<int>(position - reduction.stores.begin()));
  // Each lane or thread meets its terms in order only if there is one loop, since schedules exchange loops.
  if (!std::has_single_bit(reduction.LoopsOfKind(Loop::Kind::kCombined))) combiner.results = combiner.merges;
}

}  // namespace kiln
