#pragma once

#include <vector>

#include "xla/backends/cpu/schedule.h"
#include "xla/codegen/target.h"
#include "xla/kernel/program.h"

namespace kiln::cpu {

// Accumulators in registers make a reduction down the columns of a matrix hop from row to row, which a
// prefetcher follows badly. If the matrix comes from beyond the core's cache, returns two maps that read a
// few whole rows at a time instead and keep the totals in memory; otherwise nothing. The stage is scheduled.
std::vector<Stage> StreamRows(const Stage& stage, const Schedule& schedule, Program& program,
                              const Target& target);

}  // namespace kiln::cpu
