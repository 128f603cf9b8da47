#include "xla/backends/cpu/streaming.h"

#include <algorithm>
#include <numeric>

#include "xla/kernel/transforms.h"

namespace kiln::cpu {
namespace {

// How many rows to read side by side, or zero if the stage should stay as it is.
int64_t RowsPerPass(const Stage& stage, const Schedule& schedule, const Program& program,
                    const Target& target) {
  const int column = schedule.vector_loop, row = stage.loop_count() - 1;
  if (stage.kind != Stage::Kind::kReduce || column < 0 ||
      stage.LoopsOfKind(Loop::Kind::kCombined) != Only(row)) {
    return 0;
  }
  // Registers win where they hold a whole row, or where several results share each load.
  const int64_t copies = std::reduce(schedule.unroll.begin(), schedule.unroll.end(), 1, std::multiplies());
  if (column == row || copies != schedule.unroll[column] || copies < 4 ||
      stage.loops[column].extent < 24 * schedule.lanes) {
    return 0;
  }
  const bool streams = std::ranges::any_of(AccessesOf(stage), [&](const Access& access) {
    return access.load && access.position->Stride(column) == 1 && access.position->Stride(row) != 0 &&
           program.arrays[access.array].bytes() > 2 * target.l2_bytes;
  });
  if (!streams || stage.stores[0].position.Stride(column) != 1) return 0;
  for (const int64_t rows : {4, 3, 5, 2}) {
    const Loop& loop = stage.loops[row];
    if (loop.extent % rows == 0 && loop.extent > rows &&
        (loop.ragged_axis < 0 || loop.last_extent % rows == 0)) {
      return rows;
    }
  }
  return 0;
}

}  // namespace

std::vector<Stage> StreamRows(const Stage& stage, const Schedule& schedule, Program& program,
                              const Target& target) {
  const int64_t rows = RowsPerPass(stage, schedule, program, target);
  if (rows == 0) return {};
  NodeGraph& graph = program.graph;
  const int row = stage.loop_count() - 1;

  Stage start{.loops = stage.loops, .stores = stage.stores}, passes = start;
  start.loops.pop_back();
  passes.loops[row].kind = Loop::Kind::kSequential;
  passes.loops[row].extent /= rows;
  passes.loops[row].last_extent /= rows;

  Nodes totals;
  for (const Store& store : stage.stores) {
    totals.push_back(graph.Load(store.array, store.value->type, store.position));
  }
  for (int64_t offset = 0; offset < rows; ++offset) {
    Substitution at_row(&graph);
    at_row.Set(row, graph.Variable(row, passes.loops[row].extent) * rows + offset);
    Nodes terms;
    for (const Store& store : stage.stores) terms.push_back(at_row(store.value));
    totals = stage.combiner.Apply(graph, totals, terms);
  }
  for (size_t i = 0; i < totals.size(); ++i) {
    start.stores[i].value = stage.combiner.identity[i];
    passes.stores[i].value = totals[i];
  }
  std::vector<int> order(stage.loops.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int loop) { return loop != schedule.vector_loop; });
  ReorderLoops(passes, graph, order);
  return {start, passes};
}

}  // namespace kiln::cpu
