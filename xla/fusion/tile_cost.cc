#include "xla/fusion/tile_cost.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/kernel/transforms.h"

namespace kiln {
namespace {

// Round figures for today's cores. Only their ratios matter.
constexpr double kL2BytesPerCycle = 48;
constexpr double kSharedBytesPerCycle = 16;
constexpr double kMemoryBytesPerCycle = 7;
constexpr int64_t kSharedCacheArrayBytes = int64_t{16} << 20;  // A larger array comes from memory.
constexpr double kProductOverlap = 0.5;  // The share of a product's traffic that its arithmetic hides.
constexpr double kRaggedPenalty = 1.015;
constexpr double kStreamStartBytes = 192;  // What it costs the prefetcher to find a new run of memory.
constexpr double kTaskCycles = 100;
constexpr double kStageCycles = 40;
constexpr double kRowCycles = 6;
constexpr double kKernelCycles = 150;
constexpr double kForkCycles = 2500;
constexpr double kExtraKernelCycles = 3000;  // One more kernel to run, and to compile.
constexpr double kStragglerShare = 0.15;     // Of a task, by which threads finish apart.
// Terms added one after another, beyond which rounding error grows enough to prefer partial sums.
constexpr double kLongSum = 2048;
// A run can be cancelled between tasks, but not inside a product's routine.
constexpr double kLongTaskCycles = 2e8;

double BytesPerCycle(double array_bytes) {
  return array_bytes > kSharedCacheArrayBytes ? kMemoryBytesPerCycle : kSharedBytesPerCycle;
}

class CostModel {
 public:
  CostModel(const Program& program, const Machine& machine, absl::Span<const StageProfile* const> stages,
            absl::Span<const TileAxis> axes, absl::Span<const ArrayId> internal)
      : program_(program), machine_(machine), stages_(stages), axes_(axes) {
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      std::vector<Use>& uses = uses_.emplace_back();
      for (const StageProfile::Stream& stream : stages[stage]->streams) {
        uint64_t along = 0;
        for (size_t axis = 0; axis < axes.size(); ++axis) {
          along |= stream.variables & Only(axes[axis].loops[stage]) ? uint64_t{1} << axis : 0;
        }
        const auto same = [&](const Footprint& known) {
          return known.array == stream.array && known.axes == along;
        };
        const size_t number = std::ranges::find_if(footprints_, same) - footprints_.begin();
        if (number == footprints_.size()) {
          footprints_.push_back({stream.array, along, std::ranges::count(internal, stream.array) > 0});
        }
        footprints_[number].written |= stream.is_store;
        uses.push_back({&stream, number});
      }
    }
  }

  double Cycles(DimensionSpan sizes) {
    double tasks = 1, task = kTaskCycles, finish = 0;
    Dimensions counts;
    bool ragged = false;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      counts.push_back(CeilDivide(axes_[axis].extent, sizes[axis]));
      tasks *= static_cast<double>(counts.back());
      ragged |= axes_[axis].extent % sizes[axis] != 0;
    }
    for (Footprint& footprint : footprints_) {
      footprint.bytes = footprint.traffic = footprint.passes = footprint.scattered = 0;
    }

    for (size_t number = 0; number < stages_.size(); ++number) {
      const Stage& stage = *stages_[number]->stage;
      for (int i = 0; i < stage.loop_count(); ++i) extents_[i] = static_cast<double>(stage.loops[i].extent);
      double partials = 1;
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        const int loop = axes_[axis].loops[number];
        extents_[loop] = static_cast<double>(sizes[axis]);
        if (stage.loops[loop].kind == Loop::Kind::kCombined) partials *= static_cast<double>(counts[axis]);
      }
      task += kStageCycles + (stage.kind == Stage::Kind::kProduct ? ProductCycles(*stages_[number])
                                                                  : LoopCycles(*stages_[number]));
      for (const Use& use : uses_[number]) Measure(stage, *use.stream, footprints_[use.footprint]);
      if (partials > 1) {
        const double results =
            static_cast<double>(stage.Iterations(stage.LoopsOfKind(Loop::Kind::kParallel)));
        finish += kExtraKernelCycles +
                  partials * results * ByteWidth(stage.stores[0].value->type) / kSharedBytesPerCycle;
      }
    }
    task = (task + MemoryCycles(counts)) * (ragged ? kRaggedPenalty : 1);
    if (task > kLongTaskCycles) task *= 1 + 0.2 * std::log2(task / kLongTaskCycles);
    if (tasks == 1) return kKernelCycles + task;
    return kKernelCycles + kForkCycles + finish +
           task * (std::ceil(tasks / machine_.threads) + kStragglerShare);
  }

 private:
  // The part of an array that one tile touches.
  struct Footprint {
    ArrayId array;
    uint64_t axes;  // Those that it moves with.
    bool internal;
    bool written = false;
    double bytes = 0, traffic = 0, passes = 0;
    double scattered = 0;  // Bytes of accesses in no order, which miss whenever the footprint does not fit.
  };
  struct Use {
    const StageProfile::Stream* stream;
    size_t footprint;
  };

  double Iterations(const Stage& stage, VariableSet among) const {
    double count = 1;
    for (int i = 0; i < stage.loop_count(); ++i) count *= among & Only(i) ? extents_[i] : 1;
    return count;
  }

  // The loops that the tile's vectors run along: the vector loop, and those that still continue it.
  VariableSet RowOf(const StageProfile& profile) const {
    VariableSet row = 0;
    for (int loop = profile.rate.vector_loop; loop >= 0; loop = profile.continuations[loop]) {
      row |= Only(loop);
      if (extents_[loop] < static_cast<double>(profile.stage->loops[loop].extent)) break;
    }
    return row;
  }

  double LoopCycles(const StageProfile& profile) const {
    const Stage& stage = *profile.stage;
    const auto [rate, vector_loop, lanes] = profile.rate;
    const double iterations = Iterations(stage, ~VariableSet{0});
    double cycles = iterations * rate, chain = Iterations(stage, stage.LoopsOfKind(Loop::Kind::kCombined));
    if (vector_loop >= 0) {
      const double row = Iterations(stage, RowOf(profile));
      const bool combined = stage.loops[vector_loop].kind == Loop::Kind::kCombined;
      if (row < static_cast<double>(stage.Iterations(ChainOf(vector_loop, profile.continuations)))) {
        cycles = cycles * std::ceil(row / lanes) * lanes / row +
                 iterations / row * (combined ? 3 : 1) * kRowCycles;
      }
      chain /= combined ? 4 * lanes : 1;
    }
    if (stage.kind == Stage::Kind::kReduce && chain > kLongSum && stage.combiner.Is(Opcode::kAdd)) {
      cycles += iterations / lanes * std::log2(chain / kLongSum);
    }
    return cycles;
  }

  double ProductCycles(const StageProfile& profile) const {
    const Stage& stage = *profile.stage;
    const auto [rate, column, lanes] = profile.rate;
    const ProductOperands operands = OperandsOf(stage);
    const double vectors = std::ceil(Iterations(stage, RowOf(profile)) / lanes);
    const double depth = Iterations(stage, stage.LoopsOfKind(Loop::Kind::kCombined));
    const VariableSet others = stage.LoopsOfKind(Loop::Kind::kParallel) & ~RowOf(profile);
    const double batch = Iterations(stage, others & operands.rhs->variables);
    const double rows = Iterations(stage, others & ~operands.rhs->variables);
    // Narrow panels reuse each broadcast less. Each panel is packed once, and each result stored once.
    const double panels = std::ceil(vectors / 4), narrowness = 1 + 0.12 * (4 * panels / vectors - 1);
    const double packing = operands.rhs->index.Stride(column) == 1 ? 1.5 : 5;
    return batch * vectors * (depth * (rows * rate * lanes * narrowness + packing) + 2 * rows) + 100 * batch;
  }

  void Measure(const Stage& stage, const StageProfile::Stream& stream, Footprint& footprint) const {
    const Array& array = program_.arrays[stream.array];
    double run = 1, runs = 1;
    for (const auto& [stride, loop] : stream.strides) {
      const auto step = static_cast<double>(stride);
      if (step <= std::max(run, 16.0)) {
        run += step * (extents_[loop] - 1);
      } else if (!(stream.irregular & Only(loop))) {
        runs *= extents_[loop];
      }
    }
    for (VariableSet rest = stream.irregular; rest; rest &= rest - 1) {
      runs *= extents_[std::countr_zero(rest)];
    }
    const double width = ByteWidth(array.type);
    if (stream.irregular) footprint.scattered += runs * std::max(run * width, 64.0);
    // Rows at computed positions are as many as fit the array when whole, however narrowly they are cut.
    const double row =
        stream.irregular && !stream.strides.empty()
            ? static_cast<double>(stream.strides[0].first * stage.loops[stream.strides[0].second].extent)
            : run;
    runs = std::min(runs, std::ceil(static_cast<double>(array.size) / std::max(row, run)));
    const double exposed = stage.kind == Stage::Kind::kProduct && !stream.is_store ? 1 - kProductOverlap : 1;
    footprint.bytes = std::max(footprint.bytes, runs * run * width);
    footprint.traffic = std::max(footprint.traffic, exposed * runs * (run * width + kStreamStartBytes));
    footprint.passes += exposed;
  }

  double MemoryCycles(DimensionSpan counts) const {
    const auto l1 = static_cast<double>(machine_.l1_bytes), l2 = static_cast<double>(machine_.l2_bytes);
    double internal = 0, largest = 0, streamed = 0;
    for (const Footprint& footprint : footprints_) {
      (footprint.internal ? internal : streamed) += footprint.bytes;
      if (footprint.internal) largest = std::max(largest, footprint.bytes);
    }
    // Internal arrays reuse each other's memory, and a stream displaces only some of what is in use.
    internal = largest + 0.4 * (internal - largest);
    const auto overflow = [](double bytes, double capacity) {
      return std::max(0.0, 1 - 0.7 * capacity / (bytes + 1));
    };
    const double past_l1 = overflow(internal, l1), past_l2 = overflow(internal + 0.6 * streamed, l2);
    double cycles = 0;
    for (const Footprint& footprint : footprints_) {
      // Once it is in the cache, later stages of the tile find it there, and so do later tiles that share it.
      const double again =
          footprint.bytes * (past_l1 / kL2BytesPerCycle + past_l2 / BytesPerCycle(footprint.bytes));
      cycles += footprint.scattered * overflow(footprint.bytes, l2) / kSharedBytesPerCycle;
      if (footprint.internal) {
        cycles += footprint.passes * again;
        continue;
      }
      double sharers = 1;
      for (size_t axis = counts.size(); axis-- > 0 && !footprint.written;) {
        if (counts[axis] > 1 && (footprint.axes >> axis & 1)) break;
        sharers *= static_cast<double>(counts[axis]);
      }
      const double fetched = past_l2 + (1 - past_l2) * std::min(1.0, machine_.threads / sharers);
      const double rate = BytesPerCycle(static_cast<double>(program_.arrays[footprint.array].bytes()));
      // A line is fetched before it is written.
      cycles += footprint.traffic * fetched * (footprint.written ? 1.5 : 1) / rate +
                std::max(0.0, footprint.passes - 1) * again;
    }
    return cycles;
  }

  const Program& program_;
  const Machine& machine_;
  absl::Span<const StageProfile* const> stages_;
  absl::Span<const TileAxis> axes_;
  std::vector<Footprint> footprints_;
  std::vector<std::vector<Use>> uses_;
  std::array<double, kMaxLoops> extents_;  // Of the current stage's tile.
};

// The tile sizes to try, descending. Each is a multiple of `granule`, and divides the extent if a near one
// does.
Dimensions CandidateSizes(int64_t extent, int64_t granule) {
  Dimensions sizes = {extent};
  const int64_t units = CeilDivide(extent, granule);
  // Into 2, 3, 4, 6, 8, 12, ... pieces.
  for (int64_t pieces = 2; sizes.back() > granule; pieces += pieces % 3 == 0 ? pieces / 3 : pieces / 2) {
    const int64_t ragged = CeilDivide(units, pieces), smallest = ragged - std::min<int64_t>(ragged / 4, 64);
    int64_t even = ragged;
    while (even >= smallest && units % even != 0) --even;
    const int64_t size = (even >= smallest ? even : ragged) * granule;
    if (size < sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace

StageProfile::StageProfile(Stage& profiled, const Machine& machine)
    : stage(&profiled),
      rate(machine.rate(profiled)),
      continuations(FindContinuations(profiled)),
      accesses(AccessesOf(profiled)) {
  for (const auto& [array, position, load] : accesses) {
    Stream stream{array, !load, position->variables(), position->irregular_variables()};
    for (int i = 0; i < profiled.loop_count(); ++i) {
      if (const int64_t stride = position->Stride(i)) stream.strides.emplace_back(std::abs(stride), i);
    }
    std::ranges::sort(stream.strides);
    const auto same = [&](const Stream& known) {
      return known.array == stream.array && known.strides == stream.strides &&
             known.irregular == stream.irregular;
    };
    if (std::ranges::none_of(streams, same)) streams.push_back(std::move(stream));
  }
}

Tiling ChooseTiling(const Program& program, const Machine& machine,
                    absl::Span<const StageProfile* const> stages, absl::Span<const TileAxis> axes,
                    absl::Span<const ArrayId> internal) {
  CostModel model(program, machine, stages, axes, internal);
  Dimensions sizes;
  for (const TileAxis& axis : axes) sizes.push_back(axis.extent);
  Tiling best{sizes, model.Cycles(sizes)};
  if (best.cycles < kForkCycles) return best;

  std::vector<Dimensions> candidates;
  for (const TileAxis& axis : axes) {
    int64_t granule = 1;
    for (size_t i = 0; i < stages.size(); ++i) {
      const bool transposed = stages[i]->stage->kind == Stage::Kind::kTranspose &&
                              stages[i]->streams.back().strides[0].second == axis.loops[i];
      if (transposed || stages[i]->rate.vector_loop == axis.loops[i]) {
        granule = std::max<int64_t>(granule, stages[i]->rate.lanes);
      }
    }
    candidates.push_back(CandidateSizes(axis.extent, granule));
  }
  // Improves one axis at a time. The first to be cut takes all the parallelism, so each gets a turn at that.
  const Tiling whole = best;
  for (size_t first = 0; first < std::min<size_t>(axes.size(), 3); ++first) {
    Tiling tiling = whole;
    size_t axis = first == 0 ? 0 : axes.size() - first;
    for (size_t settled = 0; settled < axes.size(); ++settled, axis = (axis + 1) % axes.size()) {
      sizes = tiling.sizes;
      double least = INFINITY;
      for (const int64_t size : candidates[axis]) {
        sizes[axis] = size;
        const double cycles = model.Cycles(sizes);
        if (cycles < tiling.cycles) {
          tiling = {sizes, cycles};
          settled = 0;
        }
        // Past the best size, the cost only rises, but for the steps that uneven counts of tasks make.
        if (cycles > 1.4 * (least = std::min(least, cycles))) break;
      }
    }
    if (tiling.cycles < best.cycles) best = std::move(tiling);
  }
  return best;
}

}  // namespace kiln
