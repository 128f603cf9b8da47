// The simulated driver's graphs.
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/stream_executor/simulated/handles.h"

namespace kiln::driver {

struct GraphInstance : simulated::Handle {
  const Graph* graph = nullptr;
  std::vector<Node> nodes;
  absl::flat_hash_map<const Node*, size_t> positions;  // Of the graph's nodes.
  std::shared_ptr<Event> last_launch;
};

namespace simulated {
namespace {

template <typename Nodes, typename Get>
std::vector<Operation> OperationsOf(const Nodes& nodes, Get get) {
  std::vector<Operation> all;
  for (const auto& node : nodes) {
    all.insert(all.end(), get(node).operations.begin(), get(node).operations.end());
  }
  return all;
}

absl::StatusOr<Node> ChildNode(const Graph* child) {
  KILN_RETURN_IF_ERROR(CheckLive(child));
  if (child->nodes.empty()) return Refuse(kInvalidValue, "The child graph is empty");
  return Node{Node::Kind::kChild,
              OperationsOf(child->nodes, [](const auto& node) -> const Node& { return *node; })};
}

absl::Status AddNode(Node** added, Graph* graph, absl::Span<Node* const> dependencies, Node node) {
  KILN_RETURN_IF_ERROR(CheckLive(graph));
  const bool follows_last =
      dependencies.size() == 1 && !graph->nodes.empty() && dependencies[0] == graph->nodes.back().get();
  if (!follows_last && !(dependencies.empty() && graph->nodes.empty())) {
    return Refuse(kInvalidValue, "A node must depend on the one before it");
  }
  *added = graph->nodes.emplace_back(std::make_unique<Node>(std::move(node))).get();
  return absl::OkStatus();
}

absl::Status CheckChangeable(const GraphInstance* instance) {
  KILN_RETURN_IF_ERROR(CheckLive(instance));
  if (instance->context->rules == Context::Rules::kHip && instance->last_launch != nullptr &&
      !instance->last_launch->IsComplete()) {
    return Refuse(kIllegalState, "The graph is running");
  }
  return absl::OkStatus();
}

absl::Status SetNode(GraphInstance* instance, const Node* original, Node node) {
  KILN_RETURN_IF_ERROR(CheckChangeable(instance));
  const auto position = instance->positions.find(original);
  if (!CheckLive(instance->graph).ok() || position == instance->positions.end()) {
    return Refuse(kInvalidValue, "The node is not in the graph that the instance came from");
  }
  Node& present = instance->nodes[position->second];
  if (present.kind != node.kind || present.operations.size() != node.operations.size()) {
    return Refuse(kGraphUpdateFailure, "An update must keep the graph's shape");
  }
  present = std::move(node);
  return absl::OkStatus();
}

}  // namespace

absl::Status CreateGraph(Graph** graph, unsigned flags) {
  if (flags != 0) return Refuse(kInvalidValue, "A graph has no flags");
  *graph = new Graph;
  return absl::OkStatus();
}

absl::Status DestroyGraph(Graph* graph) { return Destroy(graph); }

absl::Status GetNodes(Graph* graph, Node** nodes, size_t* count) {
  KILN_RETURN_IF_ERROR(CheckLive(graph));
  if (nodes != nullptr) return Refuse(kInvalidValue, "Only the count of nodes is simulated");
  *count = graph->nodes.size();
  return absl::OkStatus();
}

absl::Status AddKernelNode(Node** node, Graph* graph, absl::Span<Node* const> dependencies,
                           Function* function, const LaunchDimensions& dimensions, void** parameters) {
  KILN_ASSIGN_OR_RETURN(Operation launch, MakeLaunch(function, dimensions, parameters));
  return AddNode(node, graph, dependencies, {Node::Kind::kKernel, {std::move(launch)}});
}

absl::Status AddChildNode(Node** node, Graph* graph, Node* const* dependencies, size_t count, Graph* child) {
  KILN_ASSIGN_OR_RETURN(Node copy, ChildNode(child));
  return AddNode(node, graph, {dependencies, count}, std::move(copy));
}

absl::Status Instantiate(GraphInstance** instance, Graph* graph, uint64_t) {
  KILN_RETURN_IF_ERROR(CheckCurrent(graph));
  *instance = new GraphInstance;
  (*instance)->graph = graph;
  for (const std::unique_ptr<Node>& node : graph->nodes) {
    (*instance)->positions[node.get()] = (*instance)->nodes.size();
    (*instance)->nodes.push_back(*node);
  }
  return absl::OkStatus();
}

absl::Status SetKernelNode(GraphInstance* instance, Node* node, Function* function,
                           const LaunchDimensions& dimensions, void** parameters) {
  KILN_ASSIGN_OR_RETURN(Operation launch, MakeLaunch(function, dimensions, parameters));
  return SetNode(instance, node, {Node::Kind::kKernel, {std::move(launch)}});
}

absl::Status SetChildNode(GraphInstance* instance, Node* node, Graph* child) {
  KILN_ASSIGN_OR_RETURN(Node copy, ChildNode(child));
  return SetNode(instance, node, std::move(copy));
}

absl::Status LaunchGraph(GraphInstance* instance, Queue* queue) {
  KILN_RETURN_IF_ERROR(CheckCurrent(instance));
  // The launch has a copy of the nodes, which later updates leave alone.
  KILN_ASSIGN_OR_RETURN(instance->last_launch, EnqueueAfter(queue, instance->last_launch,
                                                            OperationsOf(instance->nodes, std::identity())));
  return absl::OkStatus();
}

absl::Status DestroyInstance(GraphInstance* instance) {
  KILN_RETURN_IF_ERROR(CheckChangeable(instance));
  return Destroy(instance);
}

}  // namespace simulated
}  // namespace kiln::driver
