#include "xla/backends/cpu/serial_steps.h"

#include <algorithm>

#include "xla/fusion/small_steps.h"

namespace kiln::cpu {

void GatherSerialSteps(Program& program) {
  // Larger kernels stay apart, since equal ones are then compiled only once.
  const auto is_tiny = [&](const Step& step) {
    if (step.kind == Step::Kind::kCopy) return program.arrays[step.writes[0]].bytes() <= 128;
    return std::ranges::all_of(step.stages, [](const Stage& stage) { return stage.Iterations() <= 8; });
  };
  const auto is_serial = [](const Step& step) { return step.tile_counts.empty(); };
  GatherSmallSteps(program, {.joins_run = is_tiny,
                             .joins_loop = is_serial,
                             .max_private_array_bytes = kMaxStackArrayBytes,
                             .private_bytes = kMaxStackBytes});
}

}  // namespace kiln::cpu
