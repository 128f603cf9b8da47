// Makes nodes, simplifying as it goes.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla/kernel/node.h"

namespace kiln {

class NodeGraph {
 public:
  NodeGraph() = default;
  NodeGraph(NodeGraph&&) = default;
  NodeGraph& operator=(NodeGraph&&) = default;

  // Indices.
  Index Variable(int number, int64_t extent);
  Index Quotient(const Index& index, int64_t divisor);
  Index Remainder(const Index& index, int64_t divisor);
  Index IndexOf(const Node* integer, Range range);  // The caller vouches for the range.
  // Between the coordinates of an element and its row-major position.
  Index Linearize(absl::Span<const Index> coordinates, DimensionSpan sizes);
  Indices Delinearize(const Index& position, DimensionSpan sizes);

  // Elements. A null guard is one that always holds.
  const Node* Constant(const Literal& literal, int64_t position = 0);
  const Node* Integer(ElementType type, int64_t value);
  const Node* Argument(int number, ElementType type);
  const Node* IndexValue(const Index& index, ElementType type);
  const Node* InRange(const Index& index, int64_t size);
  const Node* Load(ArrayId array, ElementType type, const Index& position, const Node* guard = nullptr);
  const Node* Elementwise(Opcode opcode, ElementType type, NodeSpan operands,
                          const Attributes& attributes = {});
  const Node* Convert(const Node* operand, ElementType type);
  const Node* Select(const Node* condition, const Node* on_true, const Node* on_false);
  const Node* Both(const Node* guard, const Node* other);

  // Like `node`, over another index and other operands.
  const Node* Rebuild(const Node& node, const Index& index, NodeSpan operands);
  // Joins the quotient and the remainder of one division, as in 4 * (i / 4) + i % 4.
  Index Recombine(Index index);

 private:
  struct SameContent {
    size_t operator()(const Node* node) const;
    bool operator()(const Node* a, const Node* b) const;
  };

  const Node* Intern(Node node);

  std::deque<Node> nodes_;
  absl::flat_hash_set<const Node*, SameContent, SameContent> unique_;
};

// The value of a constant pred.
std::optional<bool> KnownTruth(const Node* node);

// Rebuilds expressions with other indices in place of variables, and other nodes in place of loads.
class Substitution {
 public:
  using LoadRule = std::function<const Node*(const Node* load)>;  // Gets the load already rebuilt.

  explicit Substitution(NodeGraph* graph, LoadRule load_rule = nullptr)
      : graph_(graph), load_rule_(std::move(load_rule)) {}

  // Call these before applying it.
  void Set(int variable, Index replacement);
  void Set(const Node* node, const Node* replacement);

  Index operator()(const Index& index);
  const Node* operator()(const Node* node);  // Null stays null.

 private:
  Index ApplyToAtom(const Node* atom);
  bool Affects(VariableSet variables) const {
    return load_rule_ || replaces_nodes_ || (variables & replaced_);
  }

  NodeGraph* graph_;
  LoadRule load_rule_;
  VariableSet replaced_ = 0;
  bool replaces_nodes_ = false;
  absl::flat_hash_map<int, Index> variables_;
  absl::flat_hash_map<const Node*, Index> atoms_;
  absl::flat_hash_map<const Node*, const Node*> nodes_;
};

}  // namespace kiln
