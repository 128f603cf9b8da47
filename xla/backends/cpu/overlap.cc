#include "xla/backends/cpu/overlap.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace kiln::cpu {
namespace {

// Each step goes into the first wave after those of the steps that it depends on.
void Overlap(Block& block) {
  struct Placed {
    int wave;
    bool is_one_task;
    Step step;
  };
  std::vector<Placed> placed;
  absl::flat_hash_map<ArrayId, int> last_read, last_write;
  int barrier = 0, last_wave = 0;
  for (Step& step : block) {
    const bool movable = step.kind == Step::Kind::kKernel || step.kind == Step::Kind::kFunction;
    int after = movable ? barrier : last_wave;
    for (const ArrayId array : step.reads) after = std::max(after, last_write[array]);
    for (const ArrayId array : step.writes) after = std::max({after, last_write[array], last_read[array]});
    const int wave = after + 1;
    for (const ArrayId array : step.reads) last_read[array] = std::max(last_read[array], wave);
    for (const ArrayId array : step.writes) last_write[array] = wave;
    last_wave = std::max(last_wave, wave);
    if (!movable) barrier = wave;
    const bool is_one_task = movable && step.tile_counts.empty();
    placed.push_back({wave, is_one_task, std::move(step)});
  }
  const auto key = [](const Placed& each) { return std::pair(each.wave, each.is_one_task); };
  std::ranges::stable_sort(placed, {}, key);
  for (size_t i = 0; i < placed.size(); ++i) {
    block[i] = std::move(placed[i].step);
    block[i].overlaps_previous = i > 0 && placed[i].is_one_task && key(placed[i - 1]) == key(placed[i]);
    if (block[i].kind == Step::Kind::kFunction) continue;
    for (Block& inner : block[i].blocks) Overlap(inner);
  }
}

}  // namespace

void OverlapSteps(Program& program) { Overlap(program.steps); }

}  // namespace kiln::cpu
