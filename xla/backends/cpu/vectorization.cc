#include "xla/backends/cpu/vectorization.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <vector>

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

double NodeCycles(const Node& node) { return kInstruction * InstructionCount(node); }

// The bytes that one lane of this node takes in a register.
int LaneBytes(const Node& node) {
  // A test of an index is left out of all but a loop's edges, so it should not narrow the vectors.
  if (node.kind == Node::Kind::kVariable || node.kind == Node::Kind::kInRange) return 1;
  if (node.kind != Node::Kind::kLoad && node.kind != Node::Kind::kElementwise &&
      node.kind != Node::Kind::kConstant) {
    return 4;
  }
  return IsNarrowFloat(node.type) ? 4 : ByteWidth(ComponentType(node.type));
}

double AccessCycles(const Access& access, int loop, int lanes) {
  const Index& position = *access.position;
  if (loop < 0 || !(position.variables() & Only(loop))) return kAccess;
  const int64_t stride = position.Stride(loop);
  const double weight = access.load ? 1.5 : 2.5;
  if ((position.irregular_variables() & Only(loop)) || std::abs(stride) > kMaxShuffledStride) {
    return weight * lanes;
  }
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
      if (node->variables) {
        cycles_by_width[LaneBytes(*node)] +=
            NodeCycles(*node) + (node->kind == Node::Kind::kLoad ? kAccess : 0);
      }
    });
    for (const Store& store : stage.stores) cycles_by_width[LaneBytes(*store.value)] += kAccess;
    // A few wider values take two registers each, rather than leave half of every other one empty.
    int lane_bytes = 8;
    while (lane_bytes > 1 && cycles_by_width[lane_bytes] <= (lane_bytes == 8 ? cycles_by_width[4] : 0)) {
      lane_bytes /= 2;
    }
    max_lanes_ = target.vector_bytes / lane_bytes;
    ForEachNode(stage.combiner.results, [&](const Node* node) { combiner_cycles_ += NodeCycles(*node); });
  }

  Vectorization Choose() const {
    Vectorization best = Consider(-1);
    for (int loop = stage_.loop_count() - 1; loop >= 0; --loop) {
      const Loop::Kind kind = stage_.loops[loop].kind;
      if (kind == Loop::Kind::kSequential || (kind == Loop::Kind::kCombined && stage_.ReducesInOrder()) ||
          std::ranges::count(continuations_, loop)) {
        continue;
      }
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
    // What all lanes share is mostly computed outside the loop, unless it changes with every term of a
    // result.
    const VariableSet inside = reduces && !across_lanes ? stage_.LoopsOfKind(Loop::Kind::kCombined) : 0;
    for (const Node* node : nodes_) {
      const bool is_inside = node->kind == Node::Kind::kElementwise && (node->variables & inside);
      per_vector += NodeCycles(*node) * (is_inside || varies(node->variables) ? 1 : 0.2);
    }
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
    // Lanes are combined once for each result of a reduction, and in every vector of a scan.
    if (across_lanes && reduces) per_iteration += (across + 2) / terms;
    if (across_lanes && !reduces) per_vector += across;
    // One chain of dependent steps runs at their latency.
    if (loop < 0 && !stage_.combiner.results.empty()) {
      per_vector = std::max(per_vector, 3 * combiner_cycles_ + 1);
    }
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

}  // namespace

double InstructionCount(const Node& node) {
  switch (node.kind) {
    case Node::Kind::kElementwise: return ElementwiseCost(node.opcode, node.operands.back()->type);
    case Node::Kind::kQuotient:
    case Node::Kind::kRemainder: return 5;
    case Node::Kind::kIndexValue:
    case Node::Kind::kInRange: return 2;
    default: return 0;
  }
}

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

}  // namespace kiln::cpu
