// Scatters whose threads may update the same element at once.
#pragma once

#include <optional>

#include "xla/backends/gpu/dialect.h"
#include "xla/codegen/node_emitter.h"
#include "xla/kernel/stage.h"

namespace kiln::gpu {

// A stage's one store, as a function of what the element held.
struct AtomicUpdate {
  Combiner
      function;  // Of the old element, and then of `operands`. It has no results if it ignores the former.
  Nodes operands;

  bool IsOrderIndependent() const;
};

// Fails for several stores, and for an element too wide to exchange.
std::optional<AtomicUpdate> FindAtomicUpdate(const Stage& stage, NodeGraph& graph);

void EmitAtomicUpdate(const AtomicUpdate& update, const Store& store, NodeEmitter& nodes, ControlFlow& flow,
                      Dialect& dialect, const Target& target);

}  // namespace kiln::gpu
