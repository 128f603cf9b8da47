// Stages that generated code hands to the runtime's precompiled routines, which cost no time to compile.
#pragma once

#include <optional>

#include "xla/backends/cpu/stage_emitter.h"
#include "xla/kernel/stage.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::cpu {

std::optional<ProductNest::Types> ProductTypes(ElementType operands, ElementType result);

void EmitProduct(const TileContext& context, Stage stage);
void EmitTranspose(const TileContext& context, Stage stage);

}  // namespace kiln::cpu
