#include "xla/backends/gpu/lone_stages.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "xla/backends/gpu/architecture.h"
#include "xla/base/arithmetic.h"
#include "xla/fusion/tiling.h"
#include "xla/kernel/transforms.h"

namespace kiln::gpu {
namespace {

constexpr int64_t kSquareSide = 32;
constexpr size_t kMaxSquares = 2;

// Replaces each kernel of one whole stage by what `rewrite` appends, if it appends anything.
void RewriteLoneStages(Block& block, absl::FunctionRef<void(Stage&, Block&)> rewrite) {
  Block rewritten;
  for (Step& step : block) {
    const size_t before = rewritten.size();
    if (step.stages.size() == 1 && step.tile_counts.empty()) rewrite(step.stages[0], rewritten);
    for (Block& inner : step.blocks) {
      if (step.kind != Step::Kind::kFunction) RewriteLoneStages(inner, rewrite);
    }
    if (rewritten.size() == before) rewritten.push_back(std::move(step));
  }
  block = std::move(rewritten);
}

// The loop along which a load is contiguous, if neighbouring threads would each take a sector of their own.
int TransposedLoop(const Stage& stage, const Node& load, int minor) {
  const VariableSet all = Only(stage.loop_count()) - 1;
  if (load.guard() || !load.index.is_affine() || load.index.variables() != all) return -1;
  for (int loop = 0; loop < stage.loop_count(); ++loop) {
    if (loop != minor && std::abs(load.index.Stride(loop)) == 1 &&
        stage.loops[loop].extent >= kSquareSide / 2)
      return loop;
  }
  return -1;
}

void TileTranspose(Program& program, Stage& stage, Block& steps) {
  if (stage.kind != Stage::Kind::kMap || stage.LoopsOfKind(Loop::Kind::kSequential) != 0) return;
  CollapseLoops(stage, program.graph);
  const int minor = stage.MinorLoop();
  if (minor < 0 || stage.loops[minor].extent < kSquareSide / 2 || stage.loop_count() > kMaxTileAxes) return;
  int across = -1;
  std::vector<const Node*> loads;
  for (const Access& access : AccessesOf(stage)) {
    const int loop = access.load ? TransposedLoop(stage, *access.load, minor) : -1;
    if (loop < 0 || (across >= 0 && loop != across) || loads.size() == kMaxSquares) continue;
    across = loop;
    loads.push_back(access.load);
  }
  if (loads.empty()) return;

  Step kernel = Step::Kernel(stage);
  kernel.stages.clear();
  std::vector<ArrayId> squares;
  for (const Node* load : loads) {
    squares.push_back(kernel.stages.emplace_back(Outline(stage, program, load, minor)).stores[0].array);
  }
  std::vector<TileAxis> axes;
  Dimensions sizes;
  for (int loop = 0; loop < stage.loop_count(); ++loop) {
    TileAxis& axis = axes.emplace_back(TileAxis{stage.loops[loop].extent});
    axis.loops.assign(loads.size(), loop == minor ? stage.loop_count() - 1 : loop - (loop > minor));
    axis.loops.push_back(loop);
    sizes.push_back(std::min(axis.extent, loop == minor || loop == across ? kSquareSide : 1));
  }
  kernel.stages.push_back(std::move(stage));
  ApplyTiling(program, kernel, axes, sizes, squares);

  // One more element in each row puts a column's in different banks.
  for (Stage& each : kernel.stages) {
    Redirect(each, program.graph, [&](ArrayId& array, Index& position) {
      if (std::ranges::count(squares, array) > 0) position += program.graph.Quotient(position, sizes[minor]);
    });
  }
  for (const ArrayId square : squares) program.arrays[square].size += sizes[across];
  steps.push_back(std::move(kernel));
}

void SplitScan(Program& program, Stage& scan, Block& steps) {
  if (scan.kind != Stage::Kind::kScan) return;
  NodeGraph& graph = program.graph;
  const int along = std::countr_zero(scan.LoopsOfKind(Loop::Kind::kCombined));
  const int64_t length = scan.loops[along].extent, lines = scan.Iterations() / length;
  // Neighbouring threads take neighbouring lines if they can. Otherwise a warp shares each line.
  const bool by_warps = lines < 32 || std::abs(scan.stores[0].position.Stride(along)) == 1;
  const int64_t piece_length = by_warps ? 512 : 64;
  if (length <= 4 * piece_length || lines * (by_warps ? 32 : 1) >= kBusyThreads / 2) return;
  const int64_t full_pieces = CeilDivide(length, piece_length) - 1;
  Index line;
  for (int loop = 0; loop < scan.loop_count(); ++loop) {
    if (loop != along) line = line * scan.loops[loop].extent + graph.Variable(loop, scan.loops[loop].extent);
  }
  const auto at = [&](const Store& store, const Index& term) {
    Substitution substitution(&graph);
    substitution.Set(along, term);
    return substitution(store.position);
  };

  Stage totals = scan, finish = scan;
  totals.loops[along].extent = full_pieces;
  finish.kind = Stage::Kind::kMap;
  finish.loops[along] = {length - piece_length};
  const Index piece = graph.Variable(along, full_pieces), term = graph.Variable(along, length - piece_length);
  Nodes before, within;
  for (size_t i = 0; i < scan.stores.size(); ++i) {
    const Store& store = scan.stores[i];
    const ElementType type = store.value->type;
    const ArrayId array = program.AddArray({type, lines * full_pieces});
    totals.stores[i] = {array, line * full_pieces + piece,
                        graph.Load(store.array, type, at(store, (piece + 1) * piece_length - 1))};
    finish.stores[i].position = at(store, term + piece_length);
    before.push_back(graph.Load(array, type, line * full_pieces + graph.Quotient(term, piece_length)));
    within.push_back(graph.Load(store.array, type, finish.stores[i].position));
  }
  const Nodes sums = std::exchange(finish.combiner, {}).Apply(graph, before, within);
  for (size_t i = 0; i < sums.size(); ++i) finish.stores[i].value = sums[i];

  // The pieces are independent, so they are cut as a parallel loop would be.
  scan.loops[along].kind = Loop::Kind::kParallel;
  Step& pieces = steps.emplace_back(Step::Kernel(scan));
  pieces.stages[0].combiner = {};
  ApplyTiling(program, pieces, {TileAxis{length, {along}}}, {piece_length}, {});
  pieces.stages[0].loops[along].kind = Loop::Kind::kCombined;
  pieces.stages[0].combiner = totals.combiner;

  const size_t count = steps.size();
  SplitScan(program, totals, steps);
  if (steps.size() == count) steps.push_back(Step::Kernel(std::move(totals)));
  steps.push_back(Step::Kernel(std::move(finish)));
}

}  // namespace

void TileTransposes(Program& program) {
  RewriteLoneStages(program.steps, [&](Stage& stage, Block& steps) { TileTranspose(program, stage, steps); });
}

void SplitLongScans(Program& program) {
  RewriteLoneStages(program.steps, [&](Stage& stage, Block& steps) { SplitScan(program, stage, steps); });
}

}  // namespace kiln::gpu
