// Arrays whose shardings grow along the factors that they share. A sharding only ever gains minor axes, so
// each changes a few times at most and propagation takes linear time.
#pragma once

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/spmd/factors.h"

namespace kiln::spmd {

class ShardingGraph {
 public:
  using Nodes = absl::InlinedVector<int, 4>;
  // Decides how early an edge propagates, and so which sharding wins a conflict.
  enum class Role : uint8_t { kResult, kElementwise, kRearrangement, kDynamicWindow, kBroadcast, kOther };
  struct Edge {
    FactorRule rule;
    Nodes nodes;
    size_t operand_count;
    Role role;
  };

  int AddNode(const Shape& shape, Sharding sharding);  // Keeps a reference to the shape.
  void AddEdge(Edge edge);
  void Propagate();

  const Shape& shape(int node) const { return *nodes_[node].shape; }
  Sharding& sharding(int node) { return shardings_[node]; }
  std::vector<Sharding> TakeShardings() && { return std::move(shardings_); }

 private:
  enum class Round : uint8_t { kUnshared, kPassingThrough, kParallelFactors, kAllFactors, kEverything };
  enum class Direction : uint8_t { kNone, kForward, kBackward, kBoth };
  struct Node {
    const Shape* shape;
    absl::InlinedVector<int, 2> edges;
    int uses = 0;
  };
  struct Offer;

  Direction DirectionOf(const Edge& edge, Round round) const;
  std::vector<Offer> CollectOffers(const Edge& edge, Round round, Direction direction) const;
  void Update(const Edge& edge, Round round);
  bool Extend(const Edge& edge, size_t array, int factor, const MeshAxes& axes);
  void Enqueue(int edge, bool goes_last = false);

  std::vector<Node> nodes_;
  std::vector<Sharding> shardings_;
  std::vector<Edge> edges_;
  std::deque<int> pending_;  // The next is at the back.
  std::vector<bool> is_pending_;
};

}  // namespace kiln::spmd
