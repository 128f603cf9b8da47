#include "xla/backends/cpu/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "xla/base/arithmetic.h"
#include "xla/codegen/vectors.h"
#include "xla/kernel/transforms.h"

namespace kiln::cpu {
namespace {

// Rough reciprocal throughputs, in cycles.
constexpr double kInstruction = 0.35;
constexpr double kAccess = 0.7;
constexpr double kTransposedVector = 5;
// A smaller stage gains less from a rearranged copy than the copy's own loop costs.
constexpr int64_t kMinIterationsToRearrange = 2048;

double NodeCycles(const Node& node) {
  switch (node.kind) {
    case Node::Kind::kElementwise:
      return kInstruction * ElementwiseCost(node.opcode, node.operands.back()->type);
    case Node::Kind::kQuotient:
    case Node::Kind::kRemainder: return 5 * kInstruction;
    case Node::Kind::kIndexValue:
    case Node::Kind::kInRange: return 2 * kInstruction;
    default: return 0;
  }
}

// The bytes that one lane of this node takes in a register.
int LaneBytes(const Node& node) {
  if (node.kind == Node::Kind::kVariable) return 1;
  if (node.kind != Node::Kind::kLoad && node.kind != Node::Kind::kElementwise &&
      node.kind != Node::Kind::kConstant)
    return 4;
  return IsNarrowFloat(node.type) ? 4 : ByteWidth(ComponentType(node.type));
}

double AccessCycles(const Access& access, int loop, int lanes) {
  const Index& position = *access.position;
  if (loop < 0 || !(position.variables() & Only(loop))) return kAccess;
  const int64_t stride = position.Stride(loop);
  const double weight = access.load ? 1.5 : 2.5;
  if ((position.irregular_variables() & Only(loop)) || std::abs(stride) > kMaxShuffledStride)
    return weight * lanes;
  return stride == 1 ? kAccess : weight * static_cast<double>(std::abs(stride));
}

class Vectorizer {
 public:
  Vectorizer(const Stage& stage, const Target& target, const absl::FunctionRef<bool(ArrayId)>* is_invariant)
      : stage_(stage),
        is_invariant_(is_invariant),
        accesses_(AccessesOf(stage)),
        continuations_(FindContinuations(stage)) {
    int lane_bytes = 1;
    ForEachNode(stage, [&](const Node* node) {
      nodes_.push_back(node);
      if (node->variables) lane_bytes = std::max(lane_bytes, LaneBytes(*node));
    });
    for (const Store& store : stage.stores) lane_bytes = std::max(lane_bytes, LaneBytes(*store.value));
    max_lanes_ = target.vector_bytes / lane_bytes;
    ForEachNode(stage.combiner.results, [&](const Node* node) { combiner_cycles_ += NodeCycles(*node); });
  }

  Vectorization Choose() const {
    Vectorization best = Consider(-1);
    for (int loop = stage_.loop_count() - 1; loop >= 0; --loop) {
      if (stage_.loops[loop].kind == Loop::Kind::kSequential || std::ranges::count(continuations_, loop))
        continue;
      Vectorization candidate = Consider(loop);
      if (candidate.rate.cycles_per_iteration < best.rate.cycles_per_iteration) best = std::move(candidate);
    }
    return best;
  }

 private:
  Vectorization Consider(int loop) const {
    int64_t run = 1;
    for (int i = loop; i >= 0; i = continuations_[i]) run *= stage_.loops[i].extent;
    const int lanes =
        static_cast<int>(std::min<uint64_t>(max_lanes_, std::bit_ceil(static_cast<uint64_t>(run))));
    const auto terms = static_cast<double>(stage_.Iterations(stage_.LoopsOfKind(Loop::Kind::kCombined)));
    const bool across_lanes = loop >= 0 && stage_.loops[loop].kind == Loop::Kind::kCombined;
    const bool reduces = stage_.kind == Stage::Kind::kReduce;
    const auto varies = [&](VariableSet variables) {
      return loop < 0 ? variables != 0 : (variables & Only(loop)) != 0;
    };

    Vectorization result;
    double per_vector = combiner_cycles_, per_iteration = 0;
    for (const Node* node : nodes_) per_vector += NodeCycles(*node) * (varies(node->variables) ? 1 : 0.2);
    for (const Access& access : accesses_) {
      double cycles = AccessCycles(access, loop, lanes);
      if (const double copied = RearrangedCycles(access, loop, cycles); copied < cycles) {
        cycles = copied;
        result.rearranged.push_back(access.load);
      }
      per_vector += !access.load && reduces ? cycles / terms : cycles;
    }
    const double across =
        std::log2(lanes) * (combiner_cycles_ + 0.7 * static_cast<double>(stage_.stores.size()));
    if (across_lanes) (reduces ? per_iteration : per_vector) += reduces ? (across + 2) / terms : across;
    // One chain of dependent steps runs at their latency.
    if (loop < 0 && !stage_.combiner.results.empty())
      per_vector = std::max(per_vector, 3 * combiner_cycles_ + 1);
    const double used = static_cast<double>(run) / static_cast<double>(CeilDivide(run, lanes));
    result.rate = {per_iteration + per_vector / used, loop, lanes};
    return result;
  }

  // What a vector of this load would take from a contiguous copy, its share of the copying included.
  double RearrangedCycles(const Access& access, int loop, double direct) const {
    const Node* load = access.load;
    if (!is_invariant_ || !load || load->guard() || loop < 0 || direct <= 2 * kAccess) return direct;
    const bool updated = std::ranges::count(stage_.stores, access.array, &Store::array) > 0;
    const int64_t copied = stage_.Iterations(load->variables);
    if (updated || stage_.Iterations() < kMinIterationsToRearrange) return direct;
    const bool regular = load->index.is_affine();
    // Overlapping windows, or the same few elements gathered over and over, would make the copy huge.
    if (regular && copied > load->index.range().high - load->index.range().low + 1) return direct;
    if (regular && (*is_invariant_)(access.array)) return kAccess;
    const double copy =
        FindTransposedLoop(stage_, load, loop) >= 0 ? kTransposedVector : direct + 2 * kAccess;
    return kAccess + copy * static_cast<double>(copied) / static_cast<double>(stage_.Iterations());
  }

  const Stage& stage_;
  const absl::FunctionRef<bool(ArrayId)>* is_invariant_;
  std::vector<Access> accesses_;
  std::vector<int> continuations_;
  std::vector<const Node*> nodes_;
  int max_lanes_ = 1;
  double combiner_cycles_ = 0;
};

// Nests the loops as the largest access lies in memory, with the combined ones inside all others.
void OrderLoops(Stage& stage, NodeGraph& graph) {
  if (stage.loop_count() < 2 || stage.LoopsOfKind(Loop::Kind::kSequential)) return;
  const std::vector<Access> accesses = AccessesOf(stage);
  const Index& widest =
      *std::ranges::max_element(accesses, {}, [&](const Access& access) {
         return stage.Iterations(access.position->variables() & ~access.position->irregular_variables());
       })->position;
  SortLoops(stage, graph, widest, widest);
}

// The largest factor up to `limit` that leaves no remainder, if that gives up little; else `limit`.
int EvenFactor(int64_t count, int limit) {
  if (count <= limit) return static_cast<int>(count);
  for (int factor = limit; 2 * factor > limit; --factor) {
    if (count % factor == 0) return factor;
  }
  return limit;
}

// Independent accumulators hide the combiner's latency, and those of neighbouring results share loads.
void ChooseUnrolling(const Stage& stage, const Target& target, Schedule& schedule) {
  double body = 1;
  ForEachNode(stage, [&](const Node* node) {
    body += node->kind == Node::Kind::kLoad ? 1 : NodeCycles(*node) / kInstruction;
  });
  ForEachNode(stage.combiner.results, [&](const Node* node) { body += NodeCycles(*node) / kInstruction; });
  // Every copy takes time to compile, which a short stage never earns back.
  const int64_t vectors = stage.Iterations() / schedule.lanes;
  const int by_registers = target.vector_registers * 3 / 4 / static_cast<int>(stage.stores.size());
  const int budget = std::clamp<int>(std::min<double>(120 / body, static_cast<double>(vectors) / 16), 1,
                                     std::max(by_registers, 1));
  const auto steps = [&](int loop) {
    return stage.loops[loop].extent / (loop == schedule.vector_loop ? schedule.lanes : 1);
  };
  int copies = 1;
  const auto unroll = [&](int loop, int limit) {
    schedule.unroll[loop] =
        std::max(1, EvenFactor(steps(loop), std::max(1, std::min(limit, budget / copies))));
    copies *= schedule.unroll[loop];
  };

  const int vector_loop = schedule.vector_loop, innermost = stage.loop_count() - 1;
  const bool along_results = vector_loop >= 0 && stage.loops[vector_loop].kind == Loop::Kind::kParallel;
  const std::vector<Access> accesses = AccessesOf(stage);
  for (int loop = innermost; loop >= 0; --loop) {
    const auto shared = [&](const Access& access) {
      const VariableSet variables = access.position->variables();
      return access.load && !(variables & Only(loop)) &&
             (vector_loop < 0 || (variables & Only(vector_loop))) &&
             (variables & stage.LoopsOfKind(Loop::Kind::kCombined));
    };
    if (loop == vector_loop || stage.loops[loop].kind != Loop::Kind::kParallel ||
        std::ranges::none_of(accesses, shared))
      continue;
    unroll(loop, along_results ? 8 : 4);
    break;
  }
  if (along_results) unroll(vector_loop, 8);
  const int chain = vector_loop >= 0 && !along_results ? vector_loop : innermost;
  if (stage.kind == Stage::Kind::kReduce && copies < 4 && steps(chain) >= 8) unroll(chain, 4 / copies);
}

}  // namespace

Vectorization ChooseVectorization(const Stage& stage, const Target& target) {
  return Vectorizer(stage, target, nullptr).Choose();
}

Vectorization ChooseVectorization(const Stage& stage, const Target& target,
                                  absl::FunctionRef<bool(ArrayId)> is_invariant) {
  return Vectorizer(stage, target, &is_invariant).Choose();
}

int FindTransposedLoop(const Stage& stage, const Node* load, int vector_loop) {
  if (load->guard() || load->index.irregular_variables() || stage.loops[vector_loop].extent < 8) return -1;
  for (int loop = 0; loop < stage.loop_count(); ++loop) {
    if (loop != vector_loop && load->index.Stride(loop) == 1 && stage.loops[loop].extent >= 8) return loop;
  }
  return -1;
}

Schedule ChooseSchedule(Stage& stage, NodeGraph& graph, const Target& target) {
  OrderLoops(stage, graph);
  CollapseLoops(stage, graph);
  const StageRate rate = ChooseVectorization(stage, target).rate;
  Schedule schedule{rate.vector_loop, rate.lanes, std::vector<int>(stage.loops.size(), 1)};
  if (!stage.combiner.results.empty()) ChooseUnrolling(stage, target, schedule);
  return schedule;
}

}  // namespace kiln::cpu
