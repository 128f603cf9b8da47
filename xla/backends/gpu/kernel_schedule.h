// The launch of one kernel or function, and where its private arrays live.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/container/btree_map.h"
#include "xla/backends/gpu/architecture.h"
#include "xla/backends/gpu/stage_schedule.h"
#include "xla/backends/thunk_builder.h"

namespace kiln::gpu {

// Barriers work only within a block, so a tile of several stages is one block, and so is a function. The tile
// of a single stage is spread over as many as it can use.
struct KernelSchedule {
  int threads = 1;
  int64_t blocks_per_tile = 1;
  std::map<const Stage*, StageSchedule> stages;

  // A private array that has no offset in shared memory belongs to the block's only thread.
  absl::btree_map<ArrayId, int64_t> shared_offsets;
  std::vector<ArrayId> cached;  // Arguments that a loop works on as if they were private.
  int64_t exchange_offset = 0;
  int64_t shared_bytes = 0;

  // A function with loops takes the device's LoopSignal after its arrays. One thread looks at it every so
  // many trips, and tells the others through a word of shared memory.
  int32_t trips_per_poll = 0;
  int64_t verdict_offset = 0;

  bool has_loop() const { return trips_per_poll > 0; }
};

KernelSchedule ScheduleKernel(const Function& function, Program& program, const Architecture& architecture,
                              bool is_deterministic);

// Wraps in functions, which one block runs, the loops and the runs of steps that have too little work for
// more.
void GatherIntoBlocks(Program& program);

}  // namespace kiln::gpu
