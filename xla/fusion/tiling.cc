#include "xla/fusion/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xla/base/arithmetic.h"
#include "xla/kernel/transforms.h"

namespace kiln {
namespace {

// An axis that is really cut.
struct Cut {
  const TileAxis* axis;
  int64_t size, count;
  int variable;
};

// Makes the stage store one partial result per tile of its combined loops, and returns what combines those.
Stage SplitReduction(Program& program, Step& kernel, Stage& stage, const Index& partial,
                     int64_t partial_count) {
  NodeGraph& graph = program.graph;
  // The partial results are laid out as the final ones are, but densely.
  std::vector<int> order;
  for (int i = 0; i < stage.loop_count(); ++i) {
    if (stage.loops[i].kind == Loop::Kind::kParallel) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(),
                           [&](int i) { return std::abs(stage.stores[0].position.Stride(i)); });
  const auto place = [&](Index position) {
    for (const int i : order) {
      position = position * stage.loops[i].extent + graph.Variable(i, stage.loops[i].extent);
    }
    return position;
  };

  Stage finish = stage;
  finish.kind = Stage::Kind::kReduce;
  const int combined = std::countr_zero(stage.LoopsOfKind(Loop::Kind::kCombined));
  finish.loops[combined].extent = partial_count;
  const int64_t size = partial_count * stage.Iterations(stage.LoopsOfKind(Loop::Kind::kParallel));
  for (size_t i = 0; i < stage.stores.size(); ++i) {
    Store& store = stage.stores[i];
    const ArrayId partials = program.AddArray({store.value->type, size});
    std::ranges::replace(kernel.writes, std::exchange(store.array, partials), partials);
    store.position = place(partial);
    finish.stores[i].value =
        graph.Load(partials, store.value->type, place(graph.Variable(combined, partial_count)));
  }
  SortAndDeduplicate(kernel.writes);
  order.push_back(combined);
  ReorderLoops(finish, graph, order);
  return finish;
}

void CutLoops(NodeGraph& graph, Stage& stage, size_t number, absl::Span<const Cut> cuts) {
  const std::vector<Loop> loops = std::exchange(stage.loops, {});
  Substitution substitution(&graph);
  for (int i = 0; i < std::ssize(loops); ++i) {
    const auto cut = std::ranges::find(cuts, i, [&](const Cut& each) { return each.axis->loops[number]; });
    if (cut == cuts.end()) {
      substitution.Set(i, stage.AddLoop(graph, loops[i].extent, loops[i].kind));
      continue;
    }
    substitution.Set(i, graph.Variable(cut->variable, cut->count) * cut->size +
                            stage.AddLoop(graph, cut->size, loops[i].kind));
    if (loops[i].extent % cut->size == 0) continue;
    stage.loops.back().ragged_axis = cut->variable - kFirstTileVariable;
    stage.loops.back().last_extent = loops[i].extent % cut->size;
  }
  Substitute(stage, substitution);
}

// One digit of an internal array's positions, of which a tile sees only `size` of the `extent` values.
struct Digit {
  int64_t stride, extent, size;
  int variable;
};

void ShrinkArrays(Program& program, Step& kernel, absl::flat_hash_map<ArrayId, std::vector<Digit>>& digits) {
  for (auto& [id, array_digits] : digits) {
    std::ranges::sort(array_digits, std::greater(), &Digit::stride);
    Array& array = program.arrays[id];
    array.place = Array::Place::kPrivate;
    for (const Digit& digit : array_digits) {
      array.size = CeilDivide(array.size, digit.stride * digit.extent) * digit.stride * digit.size;
    }
  }
  for (Stage& stage : kernel.stages) {
    Redirect(stage, program.graph, [&](ArrayId& array, Index& position) {
      const auto found = digits.find(array);
      if (found == digits.end()) return;
      for (const Digit& digit : found->second) position = position.Without(digit.variable);
      for (const Digit& digit : found->second) {
        position += program.graph.Quotient(position, digit.stride * digit.extent) *
                    (digit.stride * (digit.size - digit.extent));
      }
    });
  }
}

// Lets a map write a private array over one that it is the last to read, element for element, which keeps
// the tile's footprint small.
void OverwriteDeadInputs(Program& program, Step& kernel) {
  absl::flat_hash_map<ArrayId, std::pair<size_t, size_t>> lifetimes;
  for (size_t number = 0; number < kernel.stages.size(); ++number) {
    for (const Access& access : AccessesOf(kernel.stages[number])) {
      lifetimes.try_emplace(access.array, number, number).first->second.second = number;
    }
  }
  for (size_t number = 0; number < kernel.stages.size(); ++number) {
    const Stage& stage = kernel.stages[number];
    if (stage.kind != Stage::Kind::kMap || stage.stores.size() != 1) continue;
    const Store store = stage.stores[0];
    const Array& output = program.arrays[store.array];
    if (output.place != Array::Place::kPrivate || lifetimes[store.array].first != number ||
        stage.Iterations() != output.size) {
      continue;
    }
    const std::vector<Access> accesses = AccessesOf(stage);
    const auto input = std::ranges::find_if(accesses, [&](const Access& load) {
      const Array& array = program.arrays[load.array];
      const auto aligned = [&](const Access& other) {
        return other.array != load.array || *other.position == store.position;
      };
      return load.array != store.array && array.place == Array::Place::kPrivate &&
             array.type == output.type && array.size == output.size &&
             lifetimes[load.array].second == number && std::ranges::all_of(accesses, aligned);
    });
    if (input == accesses.end()) continue;
    const ArrayId reused = input->array;
    const size_t last = lifetimes[reused].second = lifetimes[store.array].second;
    for (size_t later = number; later <= last; ++later) {
      Redirect(kernel.stages[later], program.graph,
               [&](ArrayId& array, Index&) { array = array == store.array ? reused : array; });
    }
  }
}

}  // namespace

bool OwnsDigit(const Index& position, int variable, int64_t stride, int64_t extent) {
  if (stride <= 0 || position.Stride(variable) != stride) return false;
  const int64_t period = stride * extent;
  Index low = position.constant();
  const Index others = position.Without(variable);
  for (const auto& [atom, coefficient] : others.terms()) {
    if (coefficient % period != 0) low += Index(atom, coefficient);
  }
  const Range range = low.range();
  return FloorModulo(range.low, period) + (range.high - range.low) < stride;
}

std::vector<Stage> ApplyTiling(Program& program, Step& kernel, absl::Span<const TileAxis> axes,
                               DimensionSpan sizes, absl::Span<const ArrayId> internal) {
  std::vector<Cut> cuts;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i] >= axes[i].extent) continue;
    kernel.tile_counts.push_back(CeilDivide(axes[i].extent, sizes[i]));
    cuts.push_back(
        {&axes[i], sizes[i], kernel.tile_counts.back(), kFirstTileVariable + static_cast<int>(cuts.size())});
  }
  if (cuts.empty()) {
    for (const ArrayId array : internal) program.arrays[array].place = Array::Place::kPrivate;
  }
  for (std::vector<ArrayId>* arrays : {&kernel.reads, &kernel.writes}) {
    std::erase_if(*arrays, [&](ArrayId array) { return std::ranges::count(internal, array) > 0; });
  }
  if (cuts.empty()) return {};

  std::vector<Stage> finishes;
  absl::flat_hash_map<ArrayId, std::vector<Digit>> digits;
  for (size_t number = 0; number < kernel.stages.size(); ++number) {
    Stage& stage = kernel.stages[number];
    for (const Store& store : stage.stores) {
      if (!std::ranges::count(internal, store.array) || digits.contains(store.array)) continue;
      for (const Cut& cut : cuts) {
        digits[store.array].push_back(
            {store.position.Stride(cut.axis->loops[number]), cut.axis->extent, cut.size, cut.variable});
      }
    }
    Index partial;
    int64_t partial_count = 1;
    for (const Cut& cut : cuts) {
      if (stage.loops[cut.axis->loops[number]].kind != Loop::Kind::kCombined) continue;
      partial = partial * cut.count + program.graph.Variable(cut.variable, cut.count);
      partial_count *= cut.count;
    }
    if (partial_count > 1) finishes.push_back(SplitReduction(program, kernel, stage, partial, partial_count));
    CutLoops(program.graph, stage, number, cuts);
    if (!stage.combiner.results.empty() && stage.LoopsOfKind(Loop::Kind::kCombined) == 0) {
      stage.kind = Stage::Kind::kMap;
      stage.combiner = {};
    }
  }
  if (!digits.empty()) ShrinkArrays(program, kernel, digits);
  OverwriteDeadInputs(program, kernel);
  return finishes;
}

}  // namespace kiln
