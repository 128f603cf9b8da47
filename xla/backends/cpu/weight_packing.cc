#include "xla/backends/cpu/weight_packing.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

#include "xla/kernel/transforms.h"

namespace kiln::cpu {
namespace {

constexpr int64_t kLeastWeights = 4096;
// With a loop over panels, each passes over all rows. Those of a taller product would not stay in the cache.
constexpr int64_t kMostRowsForPanels = 1024;

// The width of the routine's widest tile.
int64_t PanelColumns(const Target& target) {
  return target.vector_registers / 8 * target.vector_bytes / sizeof(float);
}

struct Walk {
  int64_t extent, stride;
};

float* Gather(absl::Span<const Walk> loops, const float* from, float* to) {
  const auto [extent, stride] = loops.front();
  for (int64_t i = 0; i < extent; ++i, from += stride) {
    if (loops.size() == 1) {
      *to++ = *from;
    } else {
      to = Gather(loops.subspan(1), from, to);
    }
  }
  return to;
}

void Pack(Stage& stage, Program& program, const Target& target) {
  NodeGraph& graph = program.graph;
  const auto [lhs, rhs] = OperandsOf(stage);
  const int column = stage.MinorLoop();
  const int64_t columns = stage.loops[column].extent;
  const int64_t rows = stage.Iterations(~rhs->variables & ~stage.LoopsOfKind(Loop::Kind::kCombined));
  const bool has_panels = columns % PanelColumns(target) == 0 && rows <= kMostRowsForPanels;
  const int64_t width = has_panels ? PanelColumns(target) : columns;

  // Batches, panels, the depth in the order of the left operand, and the columns of a panel.
  std::vector<int> order;
  for (int loop = 0; loop < stage.loop_count(); ++loop) {
    if (rhs->variables & Only(loop)) order.push_back(loop);
  }
  std::ranges::stable_sort(order, {}, [&](int loop) {
    return std::tuple(stage.loops[loop].kind == Loop::Kind::kCombined, loop == column,
                      -std::abs(lhs->index.Stride(loop)));
  });
  const Index column_number = graph.Variable(column, columns);
  const Indices place = graph.Delinearize(column_number, {columns / width, width});
  std::vector<Walk> walks;
  Index position, start = rhs->index;
  for (const int loop : order) {
    const int64_t step = loop == column ? width : 1, extent = stage.loops[loop].extent / step;
    walks.push_back({extent, rhs->index.Stride(loop) * step});
    position = position * extent + (loop == column ? place[0] : graph.Variable(loop, extent));
    start = start.Without(loop);
  }
  walks.push_back({width, rhs->index.Stride(column)});
  position = position * width + place[1];
  if (position == rhs->index) return;

  Literal& constant = program.constants[program.arrays[rhs->array()].number];
  Literal packed(constant.shape());
  Gather(walks, reinterpret_cast<const float*>(constant.bytes().data()) + start.constant(),
         reinterpret_cast<float*>(packed.mutable_data()));
  constant = std::move(packed);
  Substitution substitution(&graph);
  substitution.Set(rhs, graph.Load(rhs->array(), rhs->type, position));
  Substitute(stage, substitution);
  SplitLoopsAtDivisions(stage, graph);
}

}  // namespace

void PackWeights(Program& program, const Target& target) {
  if (program.constants.empty()) return;
  const std::vector<int> mentions = CountMentions(program);
  std::vector<int> readers(program.constants.size());
  for (size_t id = 0; id < program.arrays.size(); ++id) {
    if (program.arrays[id].place == Array::Place::kConstant) {
      readers[program.arrays[id].number] += mentions[id];
    }
  }
  for (Step& step : program.steps) {
    if (step.kind != Step::Kind::kKernel || step.stages[0].kind != Stage::Kind::kProduct) continue;
    Stage& stage = step.stages[0];
    const auto [lhs, rhs] = OperandsOf(stage);
    const Array& array = program.arrays[rhs->array()];
    if (array.place == Array::Place::kConstant && readers[array.number] == 1 && rhs->index.is_affine() &&
        lhs->array() != rhs->array() && array.type == ElementType::kF32 && array.size >= kLeastWeights &&
        array.size == stage.Iterations(rhs->variables)) {
      Pack(stage, program, target);
    }
  }
}

}  // namespace kiln::cpu
