// Random programs with random shardings must give what they give on one device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/hlo/evaluator.h"

namespace kiln {

// Partitions the module in place, and gives each device's results for the whole arguments.
using ShardedRunner =
    absl::FunctionRef<absl::StatusOr<std::vector<Literals>>(Module&, LiteralSpan arguments)>;

// Describes the first fault, with its program cut down. KILN_TEST_SEEDS=FIRST-END picks other programs.
std::optional<std::string> FindShardingFault(uint64_t default_count, ShardedRunner run);

}  // namespace kiln
