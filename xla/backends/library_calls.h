// The instructions that run as precompiled routines rather than as generated code.
#pragma once

#include "absl/status/statusor.h"
#include "xla/kernel/program.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

// The thunk for a kFft, kSort, kTopK, kCustomCall, kDeviceNumber or collective, with only its kind filled in.
// Its inputs must be the operands and its outputs the results, in order and row-major. Outputs never overlap
// inputs, except where a custom call declares an alias, and in a ragged all-to-all. Sorts and top-k must have
// been through ExpandSort, and collectives through CanonicalizeCollectives.
absl::StatusOr<proto::Thunk> LibraryThunk(const Step& step);

}  // namespace kiln
