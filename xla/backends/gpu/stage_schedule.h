// How the threads of a GPU share one stage.
#pragma once

#include <cstdint>
#include <optional>

#include "xla/kernel/program.h"

namespace kiln::gpu {

struct ThreadBudget {
  int warp_size;
  int block;       // The threads of a block.
  int64_t wanted;  // How many would keep the GPU, or the block, busy with this stage.
  bool is_deterministic;
};

// Threads take the parallel iterations in row-major order, a group of them to each. A group shares the
// combined iterations in the same way. Sequential loops stay within a thread.
struct StageSchedule {
  // Each of its iterations is a box of the original ones: its stores are repeated for each parallel iteration
  // of the box, and within that for each of `terms` combined ones.
  Stage stage;
  int terms = 1;
  int group = 1;
  bool group_is_minor =
      true;                // A group's threads are neighbours. Otherwise neighbours are of different groups.
  bool is_atomic = false;  // Threads may update the same element.

  int64_t items() const { return stage.Iterations(stage.LoopsOfKind(Loop::Kind::kParallel)); }
  int64_t threads() const { return items() * group; }
  // How many threads of a group are in one warp, and the shared memory that joins those of different warps.
  int GroupInWarp(int warp_size, int block) const;
  int64_t ExchangeBytes(int warp_size, int block) const;
};

StageSchedule ScheduleStage(Stage stage, Program& program, const ThreadBudget& budget);

// About how many instructions one iteration takes.
int64_t IterationCost(const Stage& stage);

}  // namespace kiln::gpu
