#include "xla/kernel/stage.h"

#include "absl/container/flat_hash_set.h"

namespace kiln {
namespace {

class Walk {
 public:
  explicit Walk(absl::FunctionRef<void(const Node*)> visit) : visit_(visit) {}

  void From(const Index& index) {
    for (const Index::Term& term : index.terms()) From(term.atom);
  }

  void From(const Node* node) {
    if (!node || !seen_.insert(node).second) return;
    From(node->index);
    for (const Node* operand : node->operands) From(operand);
    visit_(node);
  }

 private:
  absl::FunctionRef<void(const Node*)> visit_;
  absl::flat_hash_set<const Node*> seen_;
};

}  // namespace

bool Combiner::Is(Opcode opcode) const {
  if (results.size() != 1 || !results[0]->Is(opcode)) return false;
  const Node *a = results[0]->operands[0], *b = results[0]->operands[1];
  return a != b && a->kind == Node::Kind::kArgument && b->kind == Node::Kind::kArgument;
}

bool Combiner::Contracts(const Node* term) const {
  return Is(Opcode::kAdd) && term->Is(Opcode::kMultiply) && IsFloat(term->type) && !IsNarrowFloat(term->type);
}

Nodes Combiner::Apply(NodeGraph& graph, NodeSpan totals, NodeSpan terms) const {
  const Node* term = terms[0];
  if (Contracts(term)) {
    return {graph.Elementwise(Opcode::kMultiplyAdd, term->type,
                              {term->operands[0], term->operands[1], totals[0]})};
  }
  Substitution arguments(&graph);
  const int count = static_cast<int>(terms.size());
  for (int i = 0; i < count; ++i) {
    arguments.Set(graph.Argument(i, terms[i]->type), totals[i]);
    arguments.Set(graph.Argument(count + i, terms[i]->type), terms[i]);
  }
  Nodes combined;
  for (const Node* result : results) combined.push_back(arguments(result));
  return combined;
}

Index Stage::AddLoop(NodeGraph& graph, int64_t extent, Loop::Kind loop_kind) {
  if (extent == 1) return 0;
  loops.push_back({extent, loop_kind});
  return graph.Variable(loop_count() - 1, extent);
}

Indices Stage::AddLoops(NodeGraph& graph, DimensionSpan extents) {
  Indices variables;
  for (const int64_t extent : extents) variables.push_back(AddLoop(graph, extent));
  return variables;
}

VariableSet Stage::LoopsOfKind(Loop::Kind loop_kind) const {
  VariableSet set = 0;
  for (int i = 0; i < loop_count(); ++i) set |= loops[i].kind == loop_kind ? Only(i) : 0;
  return set;
}

int Stage::MinorLoop() const {
  const Index& position = stores[0].position;
  for (int loop = 0; loop < loop_count() && !position.irregular_variables(); ++loop) {
    if (position.Stride(loop) == 1) return loop;
  }
  return -1;
}

int64_t Stage::Iterations(VariableSet among) const {
  int64_t count = 1;
  for (int i = 0; i < loop_count(); ++i) count *= among & Only(i) ? loops[i].extent : 1;
  return count;
}

ProductOperands OperandsOf(const Stage& product) {
  const auto load = [&](int side) {
    const Node* factor = product.stores[0].value->operands[side];
    return factor->Is(Opcode::kConvert) ? factor->operands[0] : factor;
  };
  return {load(0), load(1)};
}

void ForEachNode(NodeSpan roots, absl::FunctionRef<void(const Node*)> visit) {
  Walk walk(visit);
  for (const Node* root : roots) walk.From(root);
}

void ForEachNode(const Stage& stage, absl::FunctionRef<void(const Node*)> visit) {
  Walk walk(visit);
  for (const Node* identity : stage.combiner.identity) walk.From(identity);
  for (const Store& store : stage.stores) {
    walk.From(store.position);
    walk.From(store.value);
    walk.From(store.guard);
  }
}

std::vector<Access> AccessesOf(const Stage& stage) {
  std::vector<Access> accesses;
  accesses.reserve(stage.stores.size() + 4);
  for (const Store& store : stage.stores) accesses.push_back({store.array, &store.position, nullptr});
  ForEachNode(stage, [&](const Node* node) {
    if (node->kind == Node::Kind::kLoad) accesses.push_back({node->array(), &node->index, node});
  });
  return accesses;
}

void Substitute(Stage& stage, Substitution& substitution) {
  for (const Node*& identity : stage.combiner.identity) identity = substitution(identity);
  for (Store& store : stage.stores) {
    store.position = substitution(store.position);
    store.value = substitution(store.value);
    store.guard = substitution(store.guard);
    if (KnownTruth(store.guard) == true) store.guard = nullptr;
  }
  std::erase_if(stage.stores, [](const Store& store) { return KnownTruth(store.guard) == false; });
}

void Redirect(Stage& stage, NodeGraph& graph, absl::FunctionRef<void(ArrayId&, Index&)> rule) {
  Substitution substitution(&graph, [&](const Node* load) {
    ArrayId array = load->array();
    Index position = load->index;
    rule(array, position);
    return graph.Load(array, load->type, position, load->guard());
  });
  Substitute(stage, substitution);
  for (Store& store : stage.stores) rule(store.array, store.position);
}

}  // namespace kiln
