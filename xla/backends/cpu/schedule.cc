#include "xla/backends/cpu/schedule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "absl/container/flat_hash_map.h"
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
constexpr double kMaxUnrolledInstructions = 100;
// Below this many vectors, a stage is not worth more code.
constexpr int64_t kHotVectors = 1024;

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
    std::array<double, 9> cycles_by_width = {};
    ForEachNode(stage, [&](const Node* node) {
      nodes_.push_back(node);
      if (node->variables)
        cycles_by_width[LaneBytes(*node)] +=
            NodeCycles(*node) + (node->kind == Node::Kind::kLoad ? kAccess : 0);
    });
    for (const Store& store : stage.stores) cycles_by_width[LaneBytes(*store.value)] += kAccess;
    // A few wider values take two registers each, rather than leave half of every other one empty.
    int lane_bytes = 8;
    while (lane_bytes > 1 && cycles_by_width[lane_bytes] <= (lane_bytes == 8 ? cycles_by_width[4] : 0))
      lane_bytes /= 2;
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
    const int64_t run = stage_.Iterations(ChainOf(loop, continuations_));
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
    // Loops over large arrays tend to be short, and the copy takes memory.
    const double trips = !regular || !(*is_invariant_)(access.array) ? 1 : (copied <= 65536 ? 200 : 5);
    const double copy =
        FindTransposedLoop(stage_, load, loop) >= 0 ? kTransposedVector : direct + 2 * kAccess;
    return kAccess + copy * static_cast<double>(copied) / static_cast<double>(stage_.Iterations()) / trips;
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
void ChooseUnrolling(const Stage& stage, int64_t vectors, const Target& target, Schedule& schedule) {
  // Every copy takes time to compile, which a short stage never earns back. Copies share what they can.
  const auto code_size = [&] {
    double size = 0;
    const auto count = [&](double instructions, VariableSet variables) {
      for (int i = 0; i < stage.loop_count(); ++i)
        instructions *= variables & Only(i) ? schedule.unroll[i] : 1;
      size += instructions;
    };
    ForEachNode(stage, [&](const Node* node) {
      count(node->kind == Node::Kind::kLoad ? 1 : NodeCycles(*node) / kInstruction, node->variables);
    });
    ForEachNode(stage.combiner.results,
                [&](const Node* node) { count(NodeCycles(*node) / kInstruction, ~VariableSet{0}); });
    return size;
  };
  const int64_t by_registers = target.vector_registers * 3 / 4 / std::ssize(stage.stores);
  const int budget = static_cast<int>(std::max<int64_t>(1, std::min(by_registers, vectors / 16)));
  const auto steps = [&](int loop) {
    return stage.loops[loop].extent / (loop == schedule.vector_loop ? schedule.lanes : 1);
  };
  int copies = 1;
  const auto unroll = [&](int loop, int limit) {
    for (limit = std::min(limit, budget / copies); limit > 1; limit = schedule.unroll[loop] - 1) {
      schedule.unroll[loop] = std::max(1, EvenFactor(steps(loop), limit));
      if (code_size() <= kMaxUnrolledInstructions) break;
    }
    if (limit <= 1) schedule.unroll[loop] = 1;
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

// A long chain of dependent instructions leaves most units idle, and is longer than the processor looks
// ahead. Vectors that take several registers interleave that many chains.
void WidenVectors(const Stage& stage, const Target& target, Schedule& schedule) {
  absl::flat_hash_map<const Node*, double> depths;
  double longest = 0;
  bool gathers = false;
  ForEachNode(stage, [&](const Node* node) {
    if (!(node->variables & Only(schedule.vector_loop))) return;
    double depth = 0;
    for (const Node* operand : node->operands) depth = std::max(depth, depths[operand]);
    longest = std::max(longest, depths[node] = depth + NodeCycles(*node) / kInstruction);
    gathers |= node->kind == Node::Kind::kLoad && node->index.Stride(schedule.vector_loop) != 1;
  });

  const int factor = gathers || longest < 30 ? 1 : (longest < 120 || target.vector_registers < 32 ? 2 : 4);
  const int64_t extent = stage.loops[schedule.vector_loop].extent;
  for (int widened = 1; widened < factor; widened *= 2) {
    if (extent % (2 * schedule.lanes) == 0 || extent >= 16 * schedule.lanes) schedule.lanes *= 2;
  }
}

// Finds the longest stretch of whole vectors within which every test of the vector loop's index has one
// answer.
void FindInterior(const Stage& stage, Schedule& schedule) {
  const Loop& loop = stage.loops[schedule.vector_loop];
  std::vector<int64_t> edges = {0, loop.extent};
  int size = 0;
  ForEachNode(stage, [&](const Node* node) {
    ++size;
    const Index& index = node->index;
    if (node->kind != Node::Kind::kInRange || index.terms().size() != 1 ||
        index.Stride(schedule.vector_loop) != 1)
      return;
    for (const int64_t edge : {-index.constant(), node->number - index.constant()})
      edges.push_back(std::clamp<int64_t>(edge, 0, loop.extent));
  });
  if (edges.size() == 2 || size > kMaxUnrolledInstructions || loop.ragged_axis >= 0) return;
  std::ranges::sort(edges);
  for (size_t i = 1; i < edges.size(); ++i) {
    const int64_t start = RoundUp(edges[i - 1], schedule.lanes), end = edges[i] - edges[i] % schedule.lanes;
    if (4 * (end - start) >= 3 * loop.extent)
      std::tie(schedule.interior_start, schedule.interior_end) = std::pair(start, end);
  }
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

Schedule ChooseSchedule(Stage& stage, int64_t tiles, NodeGraph& graph, const Target& target) {
  OrderLoops(stage, graph);
  CollapseLoops(stage, graph);
  const StageRate rate = ChooseVectorization(stage, target).rate;
  Schedule schedule{rate.vector_loop, rate.lanes, std::vector<int>(stage.loops.size(), 1)};
  const int64_t vectors = tiles * stage.Iterations() / rate.lanes;
  if (!stage.combiner.results.empty()) {
    ChooseUnrolling(stage, vectors, target, schedule);
  } else if (rate.vector_loop >= 0 && vectors >= kHotVectors) {
    WidenVectors(stage, target, schedule);
    FindInterior(stage, schedule);
  }
  return schedule;
}

}  // namespace kiln::cpu
