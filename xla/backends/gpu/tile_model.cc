#include "xla/backends/gpu/tile_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "xla/backends/gpu/architecture.h"
#include "xla/backends/gpu/stage_schedule.h"
#include "xla/base/arithmetic.h"
#include "xla/fusion/tile_fusion.h"

namespace kiln::gpu {
namespace {

// In cycles, from the published figures of an H100. Only their rough ratios matter.
constexpr double kLaunch = 3000;
constexpr double kTripLatency = 120;  // Of a thread's trip through a stage, with a few loads in flight.
constexpr double kBlockStart = 150;
constexpr double kStageLatency = 400;
constexpr double kMemoryBytesPerCycle = 1600;
constexpr double kProcessorBytesPerCycle = 32;
constexpr double kProcessorOperationsPerCycle = 96;
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kBlockThreads = 256;

// Longer sums are split, so that their error stays small.
constexpr int64_t kMaxTermsPerThread = 4096;
constexpr int64_t kMinTermsPerThread = 16;

using enum Loop::Kind;

class Model {
 public:
  Model(const Program& program, absl::Span<const StageProfile* const> stages, absl::Span<const TileAxis> axes,
        absl::Span<const ArrayId> internal)
      : program_(program), stages_(stages), axes_(axes), internal_(internal) {}

  Tiling Choose() const {
    if (stages_.size() == 1) return Rate(SplitLongReduction());
    Tiling best{WholeAxes(), std::numeric_limits<double>::infinity()};
    for (const int64_t iterations : {2048, 1024, 4096, 16384, 256}) {
      Tiling tiling = Rate(CutTo(iterations));
      if (tiling.cycles < best.cycles) best = std::move(tiling);
    }
    return best;
  }

 private:
  Dimensions WholeAxes() const {
    Dimensions sizes;
    for (const TileAxis& axis : axes_) sizes.push_back(axis.extent);
    return sizes;
  }

  // Cuts `size` about `pieces` times, or as often as it can be, and returns the pieces still wanted.
  static int64_t Cut(int64_t& size, int64_t pieces) {
    if (pieces <= 1) return 1;
    const int64_t whole = std::exchange(
        size, static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(size / pieces, 1))));
    return CeilDivide(pieces, CeilDivide(whole, size));
  }

  // The outermost axes first, so that a tile is contiguous.
  Dimensions CutTo(int64_t iterations) const {
    int64_t pieces = 1;
    for (const StageProfile* profile : stages_) {
      pieces = std::max(pieces, CeilDivide(profile->stage->Iterations(), iterations));
    }
    Dimensions sizes = WholeAxes();
    for (int64_t& size : sizes) pieces = Cut(size, pieces);
    return sizes;
  }

  Dimensions SplitLongReduction() const {
    const Stage& stage = *stages_[0]->stage;
    Dimensions sizes = WholeAxes();
    if (stage.kind != Stage::Kind::kReduce) return sizes;
    const int64_t results = stage.Iterations(stage.LoopsOfKind(kParallel)),
                  terms = stage.Iterations() / results;
    // The threads of one block that can share a result.
    const int64_t group =
        std::clamp<int64_t>(kBusyThreads / results, 1,
                            RunsAlongSum() ? kBlockThreads : kBlockThreads / std::min<int64_t>(results, 8));
    int64_t pieces = std::min(2 * kBusyThreads / (results * group), terms / (group * kMinTermsPerThread));
    if (pieces < 4) pieces = 1;  // Not worth a second launch.
    pieces = std::max(pieces, terms / (group * kMaxTermsPerThread));
    for (size_t i = 0; i < axes_.size(); ++i) {
      if (stage.loops[axes_[i].loops[0]].kind == kCombined) pieces = Cut(sizes[i], pieces);
    }
    return sizes;
  }

  bool RunsAlongSum() const {
    return std::ranges::any_of(stages_[0]->streams, [&](const StageProfile::Stream& stream) {
      return !stream.strides.empty() && stages_[0]->stage->loops[stream.strides[0].second].kind == kCombined;
    });
  }

  // The bytes that a tile moves for one stream. A strided one moves whole sectors.
  double TileBytes(const StageProfile::Stream& stream, DimensionSpan extents, int thread_loop) const {
    const Array& array = program_.arrays[stream.array];
    double elements = 1;
    for (size_t loop = 0; loop < extents.size(); ++loop) {
      elements *= stream.variables & Only(static_cast<int>(loop)) ? extents[loop] : 1;
    }
    int64_t run = 1;
    for (const auto& [stride, loop] : stream.strides) run *= stride == run ? extents[loop] : 1;
    const bool is_transposed =
        thread_loop >= 0 && !stream.strides.empty() && stream.strides[0].second != thread_loop &&
        (stream.variables & Only(thread_loop)) && extents[stream.strides[0].second] >= 8;
    const int64_t width = ByteWidth(array.type);
    const int64_t useful =
        stream.irregular ? kSectorBytes : std::min(kSectorBytes, is_transposed ? 2 * width : run * width);
    return std::min<double>(elements, array.size) * width * kSectorBytes / useful;
  }

  Tiling Rate(Dimensions sizes) const {
    const bool is_fused = stages_.size() > 1;
    double tiles = 1, operations = 0, latency = 0, extra = 0;
    for (size_t i = 0; i < axes_.size(); ++i) tiles *= CeilDivide(axes_[i].extent, sizes[i]);
    absl::flat_hash_map<std::pair<ArrayId, bool>, double>
        tile_bytes;  // By array, and by whether it is stored.
    for (size_t number = 0; number < stages_.size(); ++number) {
      const Stage& stage = *stages_[number]->stage;
      Dimensions extents;
      for (const Loop& loop : stage.loops) extents.push_back(loop.extent);
      double partials = 1, terms = 1;
      for (size_t i = 0; i < axes_.size(); ++i) {
        const int loop = axes_[i].loops[number];
        if (stage.loops[loop].kind == kCombined) partials *= CeilDivide(extents[loop], sizes[i]);
        extents[loop] = sizes[i];
      }
      for (int loop = 0; loop < stage.loop_count(); ++loop) {
        terms *= stage.loops[loop].kind == kParallel ? 1 : extents[loop];
      }
      if (partials > 1) {
        extra +=
            kLaunch + 8 * partials * stage.Iterations(stage.LoopsOfKind(kParallel)) / kMemoryBytesPerCycle;
      }
      const auto iterations = static_cast<double>(Product(extents));
      operations += iterations * stages_[number]->rate.cycles_per_iteration;
      latency += kStageLatency;
      if (is_fused) {
        latency += kTripLatency * std::max(iterations / kBlockThreads / 4,
                                           stage.kind == Stage::Kind::kScan ? terms / 16 : 0);
      }
      // Alone, a transpose goes through shared memory.
      const int thread_loop = is_fused && stage.kind == Stage::Kind::kMap ? stage.MinorLoop() : -1;
      for (const StageProfile::Stream& stream : stages_[number]->streams) {
        if (std::ranges::count(internal_, stream.array) > 0) continue;
        double& bytes = tile_bytes[{stream.array, stream.is_store}];
        bytes = std::max(bytes, TileBytes(stream, extents, thread_loop));
      }
    }
    double bytes = 0, memory_bytes = 0;
    for (const auto& [key, each] : tile_bytes) {
      bytes += each;
      memory_bytes += std::min<double>(each * tiles, program_.arrays[key.first].bytes());
    }
    const double turns = is_fused ? std::ceil(tiles / kProcessors) : tiles / kProcessors;
    const double busy = turns * std::max({operations / kProcessorOperationsPerCycle,
                                          bytes / kProcessorBytesPerCycle, kBlockStart});
    // It takes several blocks on each processor to keep memory busy.
    if (is_fused) memory_bytes /= std::min(1.0, 0.6 + 0.1 * turns);
    const double shared = SharedBytes(sizes),
                 resident = std::clamp(4 * kPrivateBytes / (shared + 1), 1.0, 8.0);
    const double waiting = latency * (is_fused ? std::ceil(turns / resident) : 1);
    if (shared > kPrivateBytes || (is_fused && std::ssize(tile_bytes) > kMaxKernelArrays)) {
      extra = std::numeric_limits<double>::infinity();
    }
    return {std::move(sizes),
            kLaunch + extra + std::max({busy, memory_bytes / kMemoryBytesPerCycle, waiting})};
  }

  // The most that is live during any stage.
  double SharedBytes(DimensionSpan sizes) const {
    double share = 1;
    for (size_t i = 0; i < axes_.size(); ++i) {
      share *= static_cast<double>(sizes[i]) / static_cast<double>(axes_[i].extent);
    }
    std::vector<double> live(stages_.size());
    for (const ArrayId array : internal_) {
      const auto uses = [&](const StageProfile* profile) {
        return std::ranges::count(profile->streams, array, &StageProfile::Stream::array) > 0;
      };
      const auto first = std::ranges::find_if(stages_, uses),
                 last = std::find_if(stages_.rbegin(), stages_.rend(), uses).base();
      for (auto stage = first; stage < last; ++stage) {
        live[stage - stages_.begin()] += share * program_.arrays[array].bytes();
      }
    }
    return std::ranges::max(live);
  }

  const Program& program_;
  const absl::Span<const StageProfile* const> stages_;
  const absl::Span<const TileAxis> axes_;
  const absl::Span<const ArrayId> internal_;
};

Tiling ChooseBlocks(const Program& program, const Machine&, absl::Span<const StageProfile* const> stages,
                    absl::Span<const TileAxis> axes, absl::Span<const ArrayId> internal) {
  return Model(program, stages, axes, internal).Choose();
}

}  // namespace

void FuseIntoBlocks(Program& program, const Options& options) {
  const auto rate = [](const Stage& stage) { return StageRate{static_cast<double>(IterationCost(stage))}; };
  FuseTiles(program, {.rate = rate}, options, ChooseBlocks);
}

}  // namespace kiln::gpu
