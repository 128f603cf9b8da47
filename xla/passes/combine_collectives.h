#pragma once

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Merges independent, canonical collectives that are alike into one with several operands, up to
// --xla_gpu_all_reduce_combine_threshold_bytes, so that they pay the network's latency once.
absl::StatusOr<bool> CombineCollectives(Module& module, const Options& options);

}  // namespace kiln
