#include "xla/spmd/sharding_graph.h"

#include <algorithm>
#include <tuple>

#include "xla/spmd/axes.h"

namespace kiln::spmd {

// A wider edge waits for the others, or it would be updated in full as each of its arrays changes.
constexpr size_t kMostNodesOfUrgentEdge = 32;

// The axes on which an edge's arrays agree for one factor.
struct ShardingGraph::Offer {
  int factor = 0;
  MeshAxes axes;
  bool can_grow = true;
  // The largest array that has them.
  int64_t source_size = -1;
  size_t source = 0;
};

int ShardingGraph::AddNode(const Shape& shape, Sharding sharding) {
  nodes_.push_back({&shape});
  shardings_.push_back(std::move(sharding));
  return static_cast<int>(nodes_.size()) - 1;
}

void ShardingGraph::AddEdge(Edge edge) {
  for (size_t i = 0; i < edge.operand_count; ++i) ++nodes_[edge.nodes[i]].uses;
  if (edge.rule.factors.empty()) return;
  for (const int node : edge.nodes) {
    if (shape(node).rank() > 0) nodes_[node].edges.push_back(static_cast<int>(edges_.size()));
  }
  edges_.push_back(std::move(edge));
}

void ShardingGraph::Enqueue(int edge, bool goes_last) {
  if (!is_pending_[edge]) pending_.insert(goes_last ? pending_.begin() : pending_.end(), edge);
  is_pending_[edge] = true;
}

void ShardingGraph::Propagate() {
  is_pending_.resize(edges_.size());
  for (const Round round : {Round::kUnshared, Round::kPassingThrough, Round::kParallelFactors,
                            Round::kAllFactors, Round::kEverything}) {
    // The results go first, and then the operations in their order.
    for (const bool results : {false, true}) {
      for (int edge = static_cast<int>(edges_.size()) - 1; edge >= 0; --edge) {
        if ((edges_[edge].role == Role::kResult) == results) Enqueue(edge);
      }
    }
    while (!pending_.empty()) {
      const int edge = pending_.back();
      pending_.pop_back();
      is_pending_[edge] = false;
      Update(edges_[edge], round);
    }
  }
}

ShardingGraph::Direction ShardingGraph::DirectionOf(const Edge& edge, Round round) const {
  if (edge.role == Role::kResult || round == Round::kEverything) return Direction::kBoth;
  if (round >= Round::kParallelFactors) {
    return edge.role == Role::kBroadcast ? Direction::kBackward : Direction::kBoth;
  }
  if (edge.role > Role::kDynamicWindow) return Direction::kNone;
  for (size_t i = 0; round == Round::kUnshared && i < edge.operand_count; ++i) {
    if (nodes_[edge.nodes[i]].uses > 1 && shape(edge.nodes[i]).rank() > 0) return Direction::kNone;
  }
  return edge.role == Role::kDynamicWindow ? Direction::kForward : Direction::kBoth;
}

// In the order in which they get to claim axes.
std::vector<ShardingGraph::Offer> ShardingGraph::CollectOffers(const Edge& edge, Round round,
                                                               Direction direction) const {
  const size_t count = edge.nodes.size();
  std::vector<FactorAxes> projections;
  for (size_t array = 0; array < count; ++array) {
    projections.push_back(edge.rule.Project(array, shardings_[edge.nodes[array]]));
  }
  std::vector<Offer> offers;
  for (int factor = 0; factor < std::ssize(edge.rule.factors); ++factor) {
    if (round < Round::kAllFactors && edge.rule.factors[factor].kind != Factor::Kind::kParallel) continue;
    Offer offer{factor};
    for (size_t i = 0; i < count; ++i) {
      const size_t array = direction == Direction::kBackward ? count - 1 - i : i;
      const MeshAxes& axes = projections[array][factor];
      if (!IsPrefix(offer.axes, axes) && !IsPrefix(axes, offer.axes)) {
        offer.axes = CommonPrefix(offer.axes, axes);
        offer.can_grow = false;
      }
      const bool is_source =
          direction == Direction::kBoth || (direction == Direction::kForward) == (array < edge.operand_count);
      if (is_source && offer.can_grow && IsPrefix(offer.axes, axes)) offer.axes = axes;
    }
    if (offer.axes.empty()) continue;
    for (size_t array = 0; array < count; ++array) {
      const int64_t size = shape(edge.nodes[array]).element_count();
      if (size > offer.source_size && IsPrefix(offer.axes, projections[array][factor])) {
        std::tie(offer.source_size, offer.source) = std::pair(size, array);
      }
    }
    offers.push_back(std::move(offer));
  }
  std::ranges::sort(offers, {}, [&](const Offer& offer) {
    const int64_t parts = edge.role == Role::kElementwise ? PartCount(offer.axes) : 0;
    return std::tuple(-offer.source_size, -parts, offer.source, offer.factor);
  });
  return offers;
}

void ShardingGraph::Update(const Edge& edge, Round round) {
  const Direction direction = DirectionOf(edge, round);
  if (direction == Direction::kNone) return;
  const std::vector<int64_t>* devices = nullptr;
  for (const int node : edge.nodes) {
    if (!IsDivided(shardings_[node])) continue;
    if (devices != nullptr && *devices != shardings_[node].devices) return;
    devices = &shardings_[node].devices;
  }
  if (devices == nullptr) return;

  const std::vector<Offer> offers = CollectOffers(edge, round, direction);
  const size_t last = edge.nodes.size() - 1;
  for (size_t array = last + 1; array-- > 0;) {
    const int node = edge.nodes[array];
    bool changed = false;
    for (const Offer& offer : offers) {
      // An operand gains nothing from an axis that the result refuses.
      const bool is_capped = edge.role == Role::kElementwise && array != last;
      changed |= Extend(
          edge, array, offer.factor,
          is_capped ? CommonPrefix(offer.axes, sharding(edge.nodes[last]).dimensions[offer.factor].axes)
                    : offer.axes);
    }
    if (!changed) continue;
    sharding(node).devices = *devices;
    for (const int neighbour : nodes_[node].edges) {
      Enqueue(neighbour, /*goes_last=*/edges_[neighbour].nodes.size() > kMostNodesOfUrgentEdge);
    }
  }
}

bool ShardingGraph::Extend(const Edge& edge, size_t array, int factor, const MeshAxes& axes) {
  const int node = edge.nodes[array];
  const ArrayFactors& factors = edge.rule.arrays[array];
  const size_t i = std::ranges::find_if(
                       factors, [&](const Factors& held) { return std::ranges::count(held, factor) > 0; }) -
                   factors.begin();
  if (i == factors.size() || shape(node).dimensions[i] == 1) return false;
  Sharding& whole = sharding(node);
  Sharding::Dimension& dimension = whole.dimensions[i];
  if (!dimension.is_open || dimension.axes == axes) return false;
  FactorAxes projection = edge.rule.Project(array, whole);
  projection[factor] = axes;
  const MeshAxes wanted = edge.rule.Compose(factors[i], projection);
  if (!IsPrefix(dimension.axes, wanted)) return false;
  const MeshAxes gained = IndependentPrefix(WithoutPrefix(wanted, dimension.axes),
                                            Concatenated(whole.UsedAxes(), whole.replicated));
  dimension.axes = Concatenated(dimension.axes, gained);
  return !gained.empty();
}

}  // namespace kiln::spmd
