#include "xla/fusion/tile_fusion.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "xla/fusion/custom_tiles.h"
#include "xla/fusion/tiling.h"
#include "xla/kernel/step_order.h"

namespace kiln {
namespace {

// These keep the time of fusion linear in the size of the program.
constexpr size_t kMaxStagesPerKernel = 24;
constexpr int kMaxDistance = 4096;
// Sharing a smaller array between two readers saves too little.
constexpr int64_t kMinSharedBytes = 64 * 1024;

constexpr double kMinGainCycles = 400;

struct Group {
  struct Usage {
    int steps = 0;  // How many of the original steps mention the array.
    bool read = false, written = false;
  };

  std::vector<const StageProfile*> stages;
  std::vector<TileAxis> axes;
  absl::btree_map<ArrayId, Usage> arrays;
  std::vector<ArrayId> internal;
  Tiling tiling;
  bool may_merge = true;
};

// The loops that can be cut, the one with the longest stride first.
std::vector<TileAxis> AxesOf(const StageProfile& profile, const Program& program) {
  const Stage& stage = *profile.stage;
  const Access& widest = *std::ranges::max_element(profile.accesses, {}, [&](const Access& access) {
    return stage.kind == Stage::Kind::kReduce && access.position->is_affine()
               ? program.arrays[access.array].bytes()
               : 0;
  });
  VariableSet combined = stage.kind == Stage::Kind::kScan ? 0 : stage.LoopsOfKind(Loop::Kind::kCombined);
  // Only cuts of the outermost loop leave each tile a run of consecutive terms.
  if (stage.ReducesInOrder()) combined = Only(std::countr_zero(combined));
  std::vector<TileAxis> axes;
  for (int i = 0; i < stage.loop_count(); ++i) {
    const Loop& loop = stage.loops[i];
    if (loop.kind == Loop::Kind::kParallel || (combined & Only(i))) axes.push_back({loop.extent, {i}});
  }
  std::ranges::stable_sort(axes, std::greater(), [&](const TileAxis& axis) {
    const int64_t stride = std::abs(widest.position->Stride(axis.loops[0]));
    return stride == 0 ? INT64_MAX : stride;
  });
  if (axes.size() > kMaxTileAxes) axes.resize(kMaxTileAxes);
  return axes;
}

// Whether cutting both groups along these axes keeps each tile to elements of its own, in every array that
// one writes and the other uses. Groups that only read the same arrays must walk one of them alike.
bool AxesAgree(const Group& first, const TileAxis& a, const Group& second, const TileAxis& b) {
  if (a.extent != b.extent) return false;
  bool depends = false, alike = false;
  for (const auto& [array, usage] : second.arrays) {
    const auto shared = first.arrays.find(array);
    if (shared == first.arrays.end()) continue;
    const bool written = usage.written || shared->second.written;
    depends |= written;
    std::optional<int64_t> stride;
    bool same = true;
    for (const auto& [group, axis] : {std::pair(&first, &a), std::pair(&second, &b)}) {
      for (size_t i = 0; i < group->stages.size(); ++i) {
        for (const Access& access : group->stages[i]->accesses) {
          if (access.array != array) continue;
          if (!stride) stride = access.position->Stride(axis->loops[i]);
          if (written && !OwnsDigit(*access.position, axis->loops[i], *stride, a.extent)) return false;
          same &= *stride == access.position->Stride(axis->loops[i]);
        }
      }
    }
    alike |= same && stride != 0;
  }
  return depends || alike;
}

class BlockFusion {
 public:
  BlockFusion(Program& program, const Machine& machine, const Options& options, TilingChooser choose,
              const std::vector<int>& mentions, Block& block)
      : program_(program),
        machine_(machine),
        options_(options),
        choose_(choose),
        mentions_(mentions),
        block_(block),
        order_(block),
        groups_(block.size()) {}

  void Run() {
    for (Step& step : block_) {
      if (step.kind == Step::Kind::kFunction) continue;
      for (Block& inner : step.blocks) {
        BlockFusion(program_, machine_, options_, choose_, mentions_, inner).Run();
      }
    }
    for (size_t step = 0; step < block_.size(); ++step) {
      if (block_[step].kind == Step::Kind::kKernel) groups_[step] = GroupOf(block_[step]);
    }
    // A merge that was illegal or did not pay may do so once its neighbours have merged.
    const std::vector<Candidate> candidates = FindCandidates();
    for (int round = 0; round < 2; ++round) {
      for (const Candidate& candidate : candidates) TryMerge(candidate.first, candidate.second);
    }

    std::vector<std::pair<int, Block>> results;
    for (int step = 0; step < std::ssize(block_); ++step) {
      if (order_.Representative(step) != step) continue;
      Block& steps = results.emplace_back(order_.position(step), Block()).second;
      if (groups_[step]) {
        AppendKernel(*groups_[step], steps);
      } else {
        steps.push_back(std::move(block_[step]));
      }
    }
    std::ranges::sort(results, {}, &std::pair<int, Block>::first);
    block_.clear();
    for (auto& [position, steps] : results) std::ranges::move(steps, std::back_inserter(block_));
  }

 private:
  struct Candidate {
    int first, second;
    int64_t bytes;
  };

  Group GroupOf(Step& step) {
    const StageProfile& profile = profiles_.emplace_back(step.stages[0], machine_);
    Group group{{&profile}, AxesOf(profile, program_)};
    for (const ArrayId array : step.reads) group.arrays[array] = {1, /*read=*/true};
    for (const ArrayId array : step.writes) {
      group.arrays[array] = {1, group.arrays[array].read, /*written=*/true};
    }
    group.tiling = choose_(program_, machine_, group.stages, group.axes, {});
    group.may_merge = options_.cpu_enable_mlir_tiling_and_fusion;
    if (options_.cpu_enable_custom_matmul_tiling && profile.stage->kind == Stage::Kind::kProduct) {
      group.tiling.sizes = CustomProductTiles(*profile.stage, group.axes, options_);
      group.may_merge = false;
    }
    return group;
  }

  // Each writer with its readers, and each reader with the one before; those that share the most come first.
  std::vector<Candidate> FindCandidates() const {
    std::vector<Candidate> candidates;
    absl::flat_hash_map<ArrayId, int> last_writer, last_reader;
    for (int step = 0; step < std::ssize(block_); ++step) {
      if (!groups_[step]) continue;
      for (const ArrayId array : block_[step].reads) {
        const int64_t bytes = program_.arrays[array].bytes();
        if (const auto writer = last_writer.find(array); writer != last_writer.end()) {
          candidates.push_back({writer->second, step, bytes});
        }
        const auto [reader, is_first] = last_reader.emplace(array, step);
        if (!is_first && bytes >= kMinSharedBytes) {
          candidates.push_back({std::exchange(reader->second, step), step, bytes / 4});
        }
      }
      for (const ArrayId array : block_[step].writes) last_writer[array] = step;
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::bytes);
    return candidates;
  }

  void TryMerge(int first, int second) {
    first = order_.Representative(first);
    second = order_.Representative(second);
    if (order_.position(first) > order_.position(second)) std::swap(first, second);
    const Group &a = *groups_[first], &b = *groups_[second];
    if (!a.may_merge || !b.may_merge) return;
    const size_t size = a.stages.size() + b.stages.size();
    if (first == second || size > kMaxStagesPerKernel ||
        order_.position(second) - order_.position(first) > kMaxDistance) {
      return;
    }
    size_t& rejected_size = rejected_[{first, second}];
    if (rejected_size == size || !order_.CanMerge(first, second)) return;
    Group merged = Merged(a, b);
    // Kernels that stay apart are more often equal, and then compiled once, so a merge must gain something.
    const bool saves_an_array = merged.internal.size() > a.internal.size() + b.internal.size();
    if (merged.tiling.cycles + (saves_an_array ? 0 : kMinGainCycles) > a.tiling.cycles + b.tiling.cycles) {
      rejected_size = size;
      return;
    }
    order_.Merge(first, second);
    groups_[first] = std::move(merged);
    groups_[second].reset();
  }

  Group Merged(const Group& first, const Group& second) const {
    Group merged{first.stages, {}, first.arrays};
    merged.stages.insert(merged.stages.end(), second.stages.begin(), second.stages.end());
    std::vector<bool> taken(second.axes.size());
    for (const TileAxis& axis : first.axes) {
      for (size_t i = 0; i < second.axes.size(); ++i) {
        if (taken[i] || !AxesAgree(first, axis, second, second.axes[i])) continue;
        taken[i] = true;
        auto& loops = merged.axes.emplace_back(axis).loops;
        loops.insert(loops.end(), second.axes[i].loops.begin(), second.axes[i].loops.end());
        break;
      }
    }
    for (const auto& [array, usage] : second.arrays) {
      Group::Usage& total = merged.arrays[array];
      total = {total.steps + usage.steps, total.read || usage.read, total.written || usage.written};
    }
    for (const auto& [array, usage] : merged.arrays) {
      const bool is_private =
          usage.read && usage.written && usage.steps > 1 && usage.steps == mentions_[array];
      if (is_private && program_.arrays[array].place == Array::Place::kTemporary) {
        merged.internal.push_back(array);
      }
    }
    merged.tiling = choose_(program_, machine_, merged.stages, merged.axes, merged.internal);
    return merged;
  }

  void AppendKernel(const Group& group, Block& steps, bool finishes = false) {
    Dimensions sizes = group.tiling.sizes;
    if (machine_.tune && !options_.cpu_enable_custom_matmul_tiling) {
      machine_.tune(group.stages, group.axes, sizes);
    }
    // Each round of partial results must be fewer than the last, whatever the model thinks.
    for (size_t i = 0; finishes && i < sizes.size(); ++i) {
      const Loop& loop = group.stages[0]->stage->loops[group.axes[i].loops[0]];
      if (loop.kind == Loop::Kind::kCombined) sizes[i] = std::max<int64_t>(sizes[i], 2);
    }
    Step& kernel = steps.emplace_back();
    for (const StageProfile* profile : group.stages) kernel.stages.push_back(std::move(*profile->stage));
    for (const auto& [array, usage] : group.arrays) {
      if (usage.read) kernel.reads.push_back(array);
      if (usage.written) kernel.writes.push_back(array);
    }
    for (Stage& stage : ApplyTiling(program_, kernel, group.axes, sizes, group.internal)) {
      Step finish = Step::Kernel(std::move(stage));
      AppendKernel(GroupOf(finish), steps, /*finishes=*/true);
    }
  }

  Program& program_;
  const Machine& machine_;
  const Options& options_;
  const TilingChooser choose_;
  const std::vector<int>& mentions_;
  Block& block_;
  StepOrder order_;
  std::deque<StageProfile> profiles_;
  std::vector<std::optional<Group>> groups_;
  absl::flat_hash_map<std::pair<int, int>, size_t> rejected_;  // With their number of stages at the time.
};

}  // namespace

void FuseTiles(Program& program, const Machine& machine, const Options& options, TilingChooser choose) {
  BlockFusion(program, machine, options, choose, CountMentions(program), program.steps).Run();
}

}  // namespace kiln
