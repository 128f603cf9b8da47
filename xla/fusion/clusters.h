// Fusion in registers: which values are stored at all, and which of those share one loop nest.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla/hlo/ir.h"

namespace kiln {

struct Clusters {
  // For each instruction at which something is computed into memory: the instructions that are, in order,
  // ending with itself. There are several only if they can be computed element by element, side by side.
  // Any other instruction is computed anew inside whatever reads it.
  absl::flat_hash_map<const Instruction*, std::vector<Instruction*>> stored_at;
  // Arithmetic on bf16 whose one user is more of the same, and so takes it unrounded.
  absl::flat_hash_set<const Instruction*> unrounded;
};

// Without `fuse`, everything but views, iotas and scalar constants is stored by a loop nest of its own.
Clusters FindClusters(const Computation& computation, bool fuse = true);

// Whether it is a bitcast between types of different widths, which is a copy of the operand's bytes.
bool ReinterpretsMemory(const Instruction& instruction);

// Whether a stored concatenate or pad is better written one piece at a time than with a test per element.
bool IsWrittenInPieces(const Instruction& instruction);

}  // namespace kiln
