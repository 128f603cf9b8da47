#include "xla/backends/cpu/schedule.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "xla/backends/cpu/vectorization.h"
#include "xla/base/arithmetic.h"
#include "xla/kernel/transforms.h"

namespace kiln::cpu {
namespace {

constexpr double kMaxUnrolledInstructions = 100;
constexpr double kLongChain = 30;  // Of dependent instructions.
// Below this many vectors, a stage is not worth more code.
constexpr int64_t kHotVectors = 1024;
// Some milliseconds, which leaves room for cache misses and slow paths that the estimate knows nothing of.
constexpr double kLongLoopCycles = 2e7;
constexpr int kLongFunction = 20;  // In instructions.
constexpr int kMaxInlineCopies = 12;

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
      for (int i = 0; i < stage.loop_count(); ++i) {
        instructions *= variables & Only(i) ? schedule.unroll[i] : 1;
      }
      size += instructions;
    };
    ForEachNode(stage, [&](const Node* node) {
      count(node->kind == Node::Kind::kLoad ? 1 : InstructionCount(*node), node->variables);
    });
    ForEachNode(stage.combiner.results,
                [&](const Node* node) { count(InstructionCount(*node), ~VariableSet{0}); });
    return size;
  };
  // Operands need registers too, and so do the products of integers, which no instruction adds as it goes.
  const int spare = std::max(target.vector_registers / 4, IsInteger(stage.stores[0].value->type) ? 6 : 4);
  const int64_t by_registers = (target.vector_registers - spare) / std::ssize(stage.stores);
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
        std::ranges::none_of(accesses, shared)) {
      continue;
    }
    unroll(loop, along_results ? 8 : 4);
    break;
  }
  if (along_results) unroll(vector_loop, 8);
  const int chain = vector_loop >= 0 && !along_results ? vector_loop : innermost;
  if (!stage.combiner.merges.empty() && copies < 4 && steps(chain) >= 8) unroll(chain, 4 / copies);
}

// A long chain of dependent instructions leaves most units idle, and is longer than the processor looks
// ahead. Vectors that take several registers interleave that many chains.
void WidenVectors(const Stage& stage, Schedule& schedule) {
  absl::flat_hash_map<const Node*, double> depths;
  double longest = 0;
  bool gathers = false;
  ForEachNode(stage, [&](const Node* node) {
    if (!(node->variables & Only(schedule.vector_loop))) return;
    double depth = 0;
    for (const Node* operand : node->operands) depth = std::max(depth, depths[operand]);
    longest = std::max(longest, depths[node] = depth + InstructionCount(*node));
    gathers |= node->kind == Node::Kind::kLoad && node->index.Stride(schedule.vector_loop) != 1;
  });
  if (gathers || longest < kLongChain) return;
  const int factor = longest < 4 * kLongChain ? 2 : 4;
  const int64_t extent = stage.loops[schedule.vector_loop].extent;
  for (int widened = 1; widened < factor; widened *= 2) {
    if (extent % (2 * schedule.lanes) == 0 || extent >= 16 * schedule.lanes) schedule.lanes *= 2;
  }
}

// Where a window slides over pixels with a vector of channels each, its weights can stay in registers and
// neighbouring pixels share loads, if the pixels are the inner loop.
void SlideInnermost(Stage& stage, NodeGraph& graph, const Target& target, Schedule& schedule) {
  const int channel = schedule.vector_loop, pixel = channel - 1;
  if (channel != stage.loop_count() - 1 || pixel < 0 || stage.loops[pixel].extent < 12) return;
  if (stage.LoopsOfKind(Loop::Kind::kSequential)) return;
  const auto weights = std::ranges::count_if(AccessesOf(stage), [&](const Access& access) {
    return access.load && (access.load->variables & (Only(channel) | Only(pixel))) == Only(channel);
  });
  if (weights < 7 || weights > target.vector_registers / 2) return;
  std::vector<int> order(stage.loops.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[pixel], order[channel]);
  ReorderLoops(stage, graph, order);
  schedule.vector_loop = pixel;
  schedule.unroll.back() = 3;
}

// Finds the longest stretch of whole steps of the innermost loop within which every test of its index has one
// answer.
void FindInterior(const Stage& stage, Schedule& schedule) {
  const int innermost = stage.loop_count() - 1;
  const Loop& loop = stage.loops.back();
  std::vector<int64_t> edges = {0, loop.extent};
  int size = 0;
  ForEachNode(stage, [&](const Node* node) {
    ++size;
    const Index& index = node->index;
    const int64_t stride = index.Stride(innermost);
    if (node->kind != Node::Kind::kInRange || index.terms().size() != 1 || stride <= 0) return;
    for (const int64_t edge : {-index.constant(), node->number - index.constant()}) {
      edges.push_back(std::clamp<int64_t>(CeilDivide(edge, stride), 0, loop.extent));
    }
  });
  if (edges.size() == 2 || size > kMaxUnrolledInstructions || loop.ragged_axis >= 0) return;
  std::ranges::sort(edges);
  const int lanes = innermost == schedule.vector_loop ? schedule.lanes : 1;
  for (size_t i = 1; i < edges.size(); ++i) {
    const int64_t start = RoundUp(edges[i - 1], lanes),
                  length = FloorDivide(edges[i] - start, lanes * schedule.unroll.back()) * lanes *
                           schedule.unroll.back();
    if (4 * length < 3 * loop.extent) continue;
    schedule.interior_start = start;
    schedule.interior_end = start + length;
  }
}

// A constant operand may allow shorter code, as it does for a power.
Nodes FindRepeatedFunctions(const Stage& stage) {
  absl::btree_map<std::pair<Opcode, ElementType>, Nodes> uses;
  ForEachNode(stage, [&](const Node* node) {
    if (node->kind == Node::Kind::kElementwise && InstructionCount(*node) >= kLongFunction &&
        std::ranges::count(node->operands, Node::Kind::kConstant, &Node::kind) == 0) {
      uses[{node->opcode, node->operands[0]->type}].push_back(node);
    }
  });
  Nodes repeated;
  for (const auto& [function, nodes] : uses) {
    if (nodes.size() > kMaxInlineCopies) repeated.push_back(nodes[0]);
  }
  return repeated;
}

}  // namespace

Schedule ChooseSchedule(Stage& stage, int64_t tiles, NodeGraph& graph, const Target& target) {
  OrderLoops(stage, graph);
  CollapseLoops(stage, graph);
  const StageRate rate = ChooseVectorization(stage, target).rate;
  Schedule schedule{rate.vector_loop, rate.lanes, std::vector<int>(stage.loops.size(), 1)};
  const int64_t vectors = tiles * stage.Iterations() / rate.lanes;
  if (!stage.combiner.results.empty()) {
    ChooseUnrolling(stage, vectors, target, schedule);
  } else if (rate.vector_loop >= 0 && vectors >= kHotVectors) {
    SlideInnermost(stage, graph, target, schedule);
    if (schedule.unroll.back() == 1) WidenVectors(stage, schedule);
    FindInterior(stage, schedule);
  }
  double cycles = rate.cycles_per_iteration * static_cast<double>(stage.Iterations());
  while (cycles > kLongLoopCycles && schedule.long_loops < stage.loop_count()) {
    cycles /= static_cast<double>(stage.loops[schedule.long_loops++].extent);
  }
  schedule.called = FindRepeatedFunctions(stage);
  return schedule;
}

}  // namespace kiln::cpu
