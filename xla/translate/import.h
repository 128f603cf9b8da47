// StableHLO in, HLO out.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The latest whose bytecode is read.
inline constexpr int64_t kStableHloVersion[] = {1, 15, 0};

bool IsMlirBytecode(std::string_view bytes);     // By its first bytes.
bool HoldsMlirBytecode(std::string_view bytes);  // By those bytes, anywhere.

// Reads a program from StableHLO's portable form: MLIR bytecode in the VHLO dialect. The
// result is verified, and does not refer to `bytecode`. An operation that Kiln lacks is an Unimplemented
// error that names it and the user's source line. May be called from many threads at once.
absl::StatusOr<Module> ImportStableHlo(std::string_view bytecode);

}  // namespace kiln
