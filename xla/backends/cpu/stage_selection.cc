#include "xla/backends/cpu/stage_selection.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "xla/backends/cpu/routine_calls.h"
#include "xla/backends/cpu/vectorization.h"
#include "xla/kernel/transforms.h"

namespace kiln::cpu {
namespace {

const Node* WithoutConvert(const Node* node) { return node->Is(Opcode::kConvert) ? node->operands[0] : node; }

bool IsRegularLoad(const Node* node) {
  return node->kind == Node::Kind::kLoad && !node->guard() && !node->index.irregular_variables();
}

// Scalars stay in registers across a loop's stages, where a short vector would go through memory.
void UnrollIfTiny(Stage& stage, NodeGraph& graph) {
  if (stage.kind != Stage::Kind::kMap || stage.loops.empty() || stage.Iterations() > 16) return;
  if (stage.LoopsOfKind(Loop::Kind::kSequential)) return;
  int cost = 0;
  bool irregular = false;
  ForEachNode(stage, [&](const Node* node) {
    if (node->variables == 0) return;
    cost += node->kind == Node::Kind::kElementwise ? ElementwiseCost(node->opcode, node->type) : 0;
    irregular |= node->kind == Node::Kind::kInRange || node->index.irregular_variables();
  });
  if (irregular ? cost > 400 : stage.Iterations() > 4 || cost > 16) return;
  while (!stage.loops.empty()) UnrollLoop(stage, graph, stage.loop_count() - 1);
}

class Selector {
 public:
  Selector(Program& program, const Target& target) : program_(program), target_(target) {}

  void Select(Block& block) {
    Block selected;
    Block* const outer = std::exchange(block_, &selected);
    for (Step& step : block) {
      if (step.kind == Step::Kind::kKernel) {
        Append(std::move(step.stages[0]));
        continue;
      }
      if (step.kind == Step::Kind::kWhile) {
        loops_.emplace_back(step, selected);
        for (Block& inner : step.blocks) Select(inner);
        loops_.pop_back();
      } else {
        // A copy must not leave a branch: it might never have been needed.
        std::vector<EnclosingLoop> around = std::exchange(loops_, {});
        for (Block& inner : step.blocks) Select(inner);
        loops_ = std::move(around);
      }
      selected.push_back(std::move(step));
    }
    block = std::move(selected);
    block_ = outer;
  }

 private:
  struct EnclosingLoop {
    EnclosingLoop(Step& loop, Block& before) : step(&loop), preceding(&before) {
      ForEachStep(loop, [&](const Step& inner) { written.insert(inner.writes.begin(), inner.writes.end()); });
    }

    Step* step;
    Block* preceding;
    absl::flat_hash_set<ArrayId> written;
  };

  bool IsInvariant(ArrayId array) const { return !loops_.empty() && !loops_.back().written.contains(array); }

  void Append(Stage stage) {
    UnrollIfTiny(stage, program_.graph);
    if (stage.stores.empty()) return;
    if (!SelectProduct(stage) && !SelectTranspose(stage)) {
      const Vectorization vectorization =
          ChooseVectorization(stage, target_, [&](ArrayId array) { return IsInvariant(array); });
      for (const Node* load : vectorization.rearranged) {
        AppendOutlined(stage, load, vectorization.rate.vector_loop);
      }
    }
    block_->push_back(Step::Kernel(std::move(stage)));
  }

  void AppendOutlined(Stage& stage, const Node* node, int minor_loop) {
    Stage outlined = Outline(stage, program_, node, minor_loop);
    SelectTranspose(outlined);
    Step step = Step::Kernel(std::move(outlined));
    Block* destination = block_;
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
      if (std::ranges::any_of(step.reads, [&](ArrayId array) { return loop->written.contains(array); })) {
        for (; loop != loops_.rend(); ++loop) loop->written.insert(step.writes[0]);
        break;
      }
      loop->step->reads.push_back(step.writes[0]);
      destination = loop->preceding;
    }
    destination->push_back(std::move(step));
  }

  static bool SelectTranspose(Stage& stage) {
    if (stage.kind != Stage::Kind::kMap || stage.stores.size() > 1 ||
        stage.LoopsOfKind(Loop::Kind::kSequential)) {
      return false;
    }
    const Store& store = stage.stores[0];
    const int minor = stage.MinorLoop();
    if (minor < 0 || store.guard || !IsRegularLoad(store.value) || store.value->index.Stride(minor) <= 1) {
      return false;
    }
    if (FindTransposedLoop(stage, store.value, minor) < 0) return false;
    stage.kind = Stage::Kind::kTranspose;
    return true;
  }

  bool SelectProduct(Stage& stage) {
    if (stage.kind != Stage::Kind::kReduce || !stage.combiner.Is(Opcode::kAdd)) return false;
    const Node* initial = stage.combiner.identity[0];
    if (initial->kind != Node::Kind::kConstant || initial->number != 0) return false;  // The routine's is +0.
    const Node* term = stage.stores[0].value;
    const int column = stage.MinorLoop();
    if (!term->Is(Opcode::kMultiply) || column < 0) return false;
    const Node *lhs = term->operands[0], *rhs = term->operands[1];
    if (lhs->variables & Only(column)) std::swap(lhs, rhs);
    if ((lhs->variables & Only(column)) || !(rhs->variables & Only(column))) return false;

    const VariableSet combined = stage.LoopsOfKind(Loop::Kind::kCombined);
    const int64_t rows = stage.Iterations(~combined & ~rhs->variables), depth = stage.Iterations(combined);
    const int64_t columns = stage.Iterations(ChainOf(column, FindContinuations(stage)));
    if (rows < 2 || columns <= 4 || depth <= 4 || rows * columns * depth < 1024) return false;
    if (std::popcount(combined) > ProductNest::kMaxLoops) return false;
    // The routine widens some types itself. Without instructions for bf16 it does so for every tile of rows.
    const ElementType stored = WithoutConvert(lhs)->type;
    const bool widens_slowly =
        stored == ElementType::kBF16 && !target_.element_features.avx512_bf16 && rows >= 64;
    const bool narrow =
        stored == WithoutConvert(rhs)->type && ProductTypes(stored, term->type) && !widens_slowly;
    if (!narrow && !ProductTypes(term->type, term->type)) return false;
    const Node *left = narrow ? WithoutConvert(lhs) : lhs, *right = narrow ? WithoutConvert(rhs) : rhs;
    const bool contiguous = IsRegularLoad(right) && right->index.Stride(column) == 1;
    const bool hoists = IsRegularLoad(right) && IsInvariant(right->array());
    // With few rows, a pass over the right operand to prepare it would take as long as the product.
    if (rows <= 8 && !contiguous && !hoists) return false;

    stage.kind = Stage::Kind::kProduct;
    stage.stores[0].value = program_.graph.Elementwise(Opcode::kMultiply, term->type, {lhs, rhs});
    if (!IsRegularLoad(left)) AppendOutlined(stage, left, -1);
    if (!IsRegularLoad(right) || (!contiguous && hoists)) AppendOutlined(stage, right, column);
    return true;
  }

  Program& program_;
  const Target& target_;
  Block* block_ = nullptr;
  std::vector<EnclosingLoop> loops_;
};

}  // namespace

void SelectStages(Program& program, const Target& target) { Selector(program, target).Select(program.steps); }

StageRate RateOf(const Stage& stage, const Target& target) {
  if (stage.kind != Stage::Kind::kProduct && stage.kind != Stage::Kind::kTranspose) {
    return ChooseVectorization(stage, target).rate;
  }
  // Tiles are cut in whole vectors, and the routines need a loop to be left along those.
  const int lanes = std::max(2, target.vector_bytes / std::max(4, ByteWidth(stage.stores[0].value->type)));
  if (stage.kind == Stage::Kind::kTranspose) return {3.0 / lanes, stage.MinorLoop(), lanes};
  // Two multiply-adds a cycle, each of as many narrow elements as fit a lane.
  const int packed = std::max(1, 4 / ByteWidth(OperandsOf(stage).lhs->type));
  return {0.5 / lanes / packed, stage.MinorLoop(), lanes};
}

}  // namespace kiln::cpu
