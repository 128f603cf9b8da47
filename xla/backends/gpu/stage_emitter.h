// The code of one stage, as one thread of a block runs it.
#pragma once

#include "xla/backends/gpu/dialect.h"
#include "xla/backends/gpu/kernel_schedule.h"
#include "xla/codegen/node_emitter.h"

namespace kiln::gpu {

// What the stages of one kernel share.
struct BlockContext {
  ControlFlow& flow;
  Dialect& dialect;
  Program& program;
  const Target& target;
  const KernelSchedule& schedule;
  int warp_size;
  NodeEmitter::ArrayAddress address;
  Dimensions tile_counts;
  // These are i32.
  LlvmValues tile_coordinates;
  llvm::Value* block_in_tile;
  llvm::Value* thread;
};

// Every thread of the block must run this. It neither starts nor ends with a barrier.
void EmitStage(const BlockContext& block, const StageSchedule& schedule);

}  // namespace kiln::gpu
