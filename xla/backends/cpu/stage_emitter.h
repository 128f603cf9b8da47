// Emits the loops of a stage as vector code.
#pragma once

#include "absl/types/span.h"
#include "xla/codegen/control_flow.h"
#include "xla/codegen/node_emitter.h"
#include "xla/codegen/target.h"
#include "xla/kernel/program.h"

namespace kiln::cpu {

// Where in a function a stage is emitted.
struct TileContext {
  ControlFlow* flow;
  Program* program;
  const Target* target;
  NodeEmitter::ArrayAddress address;
  LlvmValues coordinates;  // Of the tile.
  Dimensions tile_counts;
  llvm::Value* cancelled;  // The address of the flag that long loops watch.

  NodeEmitter NewNodeEmitter(int lanes) const;
  llvm::Value* IsLastTile(int axis) const;
  // `whole`, or `last` in the last tile of a ragged loop.
  llvm::Value* ByTile(const Loop& loop, int64_t whole, int64_t last) const;
};

void EmitLoops(const TileContext& context, Stage stage);

}  // namespace kiln::cpu
