// A stage is one perfect loop nest that computes elements and stores them.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/hlo/ir.h"
#include "xla/kernel/node_graph.h"

namespace kiln {

struct Loop {
  enum class Kind : uint8_t {
    kParallel,    // Its iterations are independent.
    kCombined,    // The stage reduces or scans along it.
    kSequential,  // Its iterations may touch the same element, and run in order.
  };
  int64_t extent;
  Kind kind = Kind::kParallel;
  // If the kernel's tiles do not divide the loop evenly: their axis, and the extent in the last of them.
  int ragged_axis = -1;
  int64_t last_extent = 0;
};

struct Store {
  ArrayId array;
  Index position;
  const Node* value;
  const Node* guard = nullptr;
};

// Merges two tuples of elements, given as arguments 0 to n - 1 and n to 2n - 1.
struct Combiner {
  Nodes identity;
  Nodes results;
  // The same for the partial results of lanes or threads, whose terms interleave. It is `results` if those
  // commute. For argmax it first sorts the two by their positions. It is empty if there is no such form.
  Nodes merges;

  bool Is(Opcode opcode) const;            // Just this operation on the two arguments.
  bool Contracts(const Node* term) const;  // Whether it is a product that joins a sum with one rounding.
  // Takes `terms` into `totals`.
  Nodes Apply(NodeGraph& graph, NodeSpan totals, NodeSpan terms) const;
};

struct Stage {
  enum class Kind : uint8_t {
    kMap,        // Every iteration computes all the values, then stores them.
    kReduce,     // Stores the combination of the values over the combined loops.
    kScan,       // Stores the running combination along the one combined loop.
    kProduct,    // A kReduce that sums the product of two regular loads, in tiles.
    kTranspose,  // A kMap that copies one regular load, whose unit stride is along another loop.
  };
  Kind kind = Kind::kMap;
  std::vector<Loop> loops;  // Variable i counts loops[i]. No extent is below 2.
  std::vector<Store> stores;
  Combiner combiner;
  Location location;

  // Adds an innermost loop, unless its extent is one, and returns its variable.
  Index AddLoop(NodeGraph& graph, int64_t extent, Loop::Kind kind = Loop::Kind::kParallel);
  Indices AddLoops(NodeGraph& graph, DimensionSpan extents);

  int loop_count() const { return static_cast<int>(loops.size()); }
  VariableSet LoopsOfKind(Loop::Kind kind) const;
  int MinorLoop() const;  // The loop along which the first store is contiguous, or -1.
  // Whether the combined loops must run as they are written, one term after another.
  bool ReducesInOrder() const { return kind == Kind::kReduce && combiner.merges.empty(); }
  int64_t Iterations(VariableSet among = ~VariableSet{0}) const;
};

// The loads of a kProduct. Only `rhs` varies along the loop in which the result is contiguous.
struct ProductOperands {
  const Node *lhs, *rhs;
};
ProductOperands OperandsOf(const Stage& product);

// Visits each node once, operands first. A stage's nodes do not include its combiner's.
void ForEachNode(NodeSpan roots, absl::FunctionRef<void(const Node*)> visit);
void ForEachNode(const Stage& stage, absl::FunctionRef<void(const Node*)> visit);

struct Access {
  ArrayId array;
  const Index* position;
  const Node* load;  // Null for a store.
};
std::vector<Access> AccessesOf(const Stage& stage);  // Stores first.

// Applies `substitution` to the stores, and drops those that can no longer happen.
void Substitute(Stage& stage, Substitution& substitution);
// Gives `rule` every load's and store's array and position to change.
void Redirect(Stage& stage, NodeGraph& graph, absl::FunctionRef<void(ArrayId&, Index&)> rule);

}  // namespace kiln
