#include "xla/spmd/propagation.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "xla/spmd/axes.h"
#include "xla/spmd/rules.h"
#include "xla/spmd/sharding_graph.h"

namespace kiln::spmd {
namespace {

using enum Opcode;
using Role = ShardingGraph::Role;

// Bounds both the work that each use repeats and the recursion of the partitioner.
constexpr int kDeepestConstant = 12;

bool IsClosed(const Sharding& sharding) {
  return std::ranges::none_of(sharding.dimensions, &Sharding::Dimension::is_open);
}

Role RoleOf(const Instruction& instruction) {
  switch (instruction.opcode) {
    case kReshape:
    case kTranspose: return Role::kRearrangement;
    case kDynamicSlice:
    case kDynamicUpdateSlice: return Role::kDynamicWindow;
    case kBroadcast: return Role::kBroadcast;
    default: return IsElementwise(instruction.opcode) ? Role::kElementwise : Role::kOther;
  }
}

// Gives each value a node, and each operation an edge.
class GraphBuilder {
 public:
  Shardings Run(Module& module) && {
    const Computation& entry = *module.entry;
    for (size_t i = 0; i < entry.parameters.size(); ++i) {
      Define(entry.parameters[i]->result(), module.parameter_shardings[i]);
    }
    Visit(entry);
    std::vector<int> results;
    for (size_t i = 0; i < entry.results.size(); ++i) {
      results.push_back(graph_.AddNode(entry.results[i].shape(), module.result_shardings[i]));
      Link({Use(entry.results[i]), results.back()}, Role::kResult);
    }
    for (const auto& [node, sharding] : constraints_) {
      if (sharding != nullptr) graph_.sharding(node) = *sharding;
    }
    graph_.Propagate();
    for (size_t i = 0; i < entry.parameters.size(); ++i) {
      Export(nodes_.at(entry.parameters[i]->result()), module.named_axes, module.parameter_shardings[i]);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      Export(results[i], module.named_axes, module.result_shardings[i]);
    }
    return {std::move(nodes_), std::move(graph_).TakeShardings()};
  }

 private:
  int Define(Value value, Sharding sharding) {
    return nodes_[value] = graph_.AddNode(value.shape(), std::move(sharding));
  }
  int Define(Value value) { return Define(value, Sharding::Open(value.shape().rank())); }

  // A constant gets a node for each use, so that it does not tie its users together.
  int Use(Value value) {
    const auto found = nodes_.find(value);
    return found != nodes_.end() ? found->second
                                 : graph_.AddNode(value.shape(), Sharding::Open(value.shape().rank()));
  }

  void Link(ShardingGraph::Nodes nodes, Role role) {
    FactorRule rule = IdentityRule(graph_.shape(nodes.front()), nodes.size());
    const size_t operand_count = nodes.size() - 1;
    graph_.AddEdge({std::move(rule), std::move(nodes), operand_count, role});
  }

  // The caller can express neither uneven parts nor parts of its axes.
  void Export(int node, const MeshAxes& named_axes, Sharding& stated) {
    Sharding& found = graph_.sharding(node);
    for (size_t i = 0; i < stated.dimensions.size(); ++i) {
      MeshAxes& axes = found.dimensions[i].axes;
      axes = DividingPrefix(axes, graph_.shape(node).dimensions[i]);
      if (!named_axes.empty()) axes = NamedPrefix(axes, named_axes);
      if (!IsPrefix(stated.dimensions[i].axes, axes)) axes = stated.dimensions[i].axes;
    }
    found.unreduced = stated.unreduced;
    found.Close();
    stated = found;
  }

  bool IsConstant(const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    const bool is_cheap =
        IsElementwise(opcode) || opcode == kBroadcast || opcode == kReshape || opcode == kTranspose;
    if (opcode != kConstant && opcode != kIota && !(is_cheap && instruction.shape().rank() > 0)) return false;
    int depth = 0;
    for (const Value operand : instruction.operands) {
      if (operand.shape().rank() == 0) continue;
      const auto found = constant_depths_.find(operand.instruction);
      if (found == constant_depths_.end() || found->second == kDeepestConstant) return false;
      depth = std::max(depth, found->second + 1);
    }
    constant_depths_[&instruction] = depth;
    return true;
  }

  void Visit(const Computation& computation) {
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      if (instruction->opcode == kParameter || IsConstant(*instruction)) continue;
      switch (instruction->opcode) {
        case kShard: VisitShard(*instruction); break;
        case kWhile: VisitWhile(*instruction); break;
        case kConditional: VisitConditional(*instruction); break;
        case kOptimizationBarrier:
          for (const Value result : instruction->results()) {
            Link({Use(instruction->operands[result.index]), Define(result)}, Role::kRearrangement);
          }
          break;
        default: {
          ShardingGraph::Nodes nodes;
          for (const Value operand : instruction->operands) nodes.push_back(Use(operand));
          for (const Value result : instruction->results()) nodes.push_back(Define(result));
          graph_.AddEdge(
              {RuleOf(*instruction), std::move(nodes), instruction->operands.size(), RoleOf(*instruction)});
        }
      }
    }
  }

  void VisitShard(Instruction& shard) {
    const auto& placement = shard.get<Placement>();
    const Value operand = shard.operands[0];
    const int source = Use(operand);
    if (placement.kind != Placement::Kind::kConstraint) return VisitBoundary(shard, source);
    const int node = Define(shard.result(), placement.sharding);
    Link({source, node}, Role::kElementwise);
    if (placement.group >= 0) {
      const int first = groups_.emplace(placement.group, node).first->second;
      if (graph_.shape(first).dimensions == operand.dimensions()) Link({first, node}, Role::kResult);
    }
    // A closed constraint says how its operand is made too, unless something else does.
    const bool is_carried = operand->opcode == kWhile || operand->opcode == kConditional ||
                            operand->opcode == kOptimizationBarrier ||
                            (operand->opcode == kParameter && depth_ > 0);
    if (is_carried || operand->opcode == kShard ||
        graph_.sharding(source) != Sharding::Open(operand.shape().rank())) {
      return;
    }
    const Sharding*& applied = constraints_.emplace(source, &placement.sharding).first->second;
    if (!IsClosed(placement.sharding) || (applied != nullptr && *applied != placement.sharding)) {
      applied = nullptr;
    }
  }

  // Outside, a dimension is the manual axes' parts times what is inside. Only the other axes cross.
  void VisitBoundary(Instruction& shard, int source) {
    const auto& placement = shard.get<Placement>();
    const bool enters = placement.kind == Placement::Kind::kEnterManual;
    FactorRule rule = IdentityRule(enters ? shard.shape() : shard.operands[0].shape(), 2);
    for (size_t i = 0; i < placement.manual.dimensions.size(); ++i) {
      const int64_t parts = PartCount(placement.manual.dimensions[i].axes);
      if (parts == 1) continue;
      Factors& outside = rule.arrays[enters ? 0 : 1][i];
      outside.insert(outside.begin(), static_cast<int>(rule.factors.size()));
      rule.factors.push_back({Factor::Kind::kWhole, parts});
    }
    Sharding sharding = enters ? placement.sharding : Outside(placement, placement.sharding);
    sharding.replicated = Concatenated(sharding.replicated, placement.manual_axes);
    graph_.AddEdge(
        {std::move(rule), {source, Define(shard.result(), std::move(sharding))}, 1, Role::kRearrangement});
  }

  void VisitRegions(const Instruction& owner, const ShardingGraph::Nodes& parameters) {
    ++depth_;
    for (const std::shared_ptr<Computation>& region : owner.regions) {
      for (size_t i = 0; i < parameters.size(); ++i) nodes_[region->parameters[i]->result()] = parameters[i];
      Visit(*region);
    }
    --depth_;
  }

  void VisitWhile(Instruction& loop) {
    ShardingGraph::Nodes carries;
    for (const Value result : loop.results()) {
      carries.push_back(Define(result));
      Link({Use(loop.operands[result.index]), carries.back()}, Role::kRearrangement);
    }
    VisitRegions(loop, carries);
    for (size_t i = 0; i < carries.size(); ++i) {
      Link({Use(loop.regions[1]->results[i]), carries[i]}, Role::kRearrangement);
    }
  }

  void VisitConditional(Instruction& conditional) {
    ShardingGraph::Nodes arguments;
    for (const Value operand : ValueSpan(conditional.operands).subspan(1)) arguments.push_back(Use(operand));
    VisitRegions(conditional, arguments);
    for (const Value result : conditional.results()) {
      ShardingGraph::Nodes nodes;
      for (const std::shared_ptr<Computation>& branch : conditional.regions) {
        nodes.push_back(Use(branch->results[result.index]));
      }
      nodes.push_back(Define(result));
      Link(std::move(nodes), Role::kRearrangement);
    }
  }

  ShardingGraph graph_;
  absl::flat_hash_map<Value, int> nodes_;
  absl::flat_hash_map<const Instruction*, int> constant_depths_;
  absl::flat_hash_map<int, const Sharding*> constraints_;  // By node. Null where they disagree.
  absl::flat_hash_map<int64_t, int> groups_;
  int depth_ = 0;
};

}  // namespace

Sharding Outside(const Placement& boundary, Sharding inside) {
  for (size_t i = 0; i < inside.dimensions.size(); ++i) {
    inside.dimensions[i].axes = Concatenated(boundary.manual.dimensions[i].axes, inside.dimensions[i].axes);
  }
  inside.unreduced = Concatenated(boundary.manual.unreduced, inside.unreduced);
  inside.devices = boundary.manual.devices;
  return inside;
}

Shardings Propagate(Module& module) {
  const auto complete = [](std::vector<Sharding>& shardings, const Shapes& shapes) {
    for (size_t i = shardings.size(); i < shapes.size(); ++i) {
      shardings.push_back(Sharding::Open(shapes[i].rank()));
    }
  };
  complete(module.parameter_shardings, module.entry->ParameterShapes());
  complete(module.result_shardings, ShapesOf(module.entry->results));
  return GraphBuilder().Run(module);
}

}  // namespace kiln::spmd
