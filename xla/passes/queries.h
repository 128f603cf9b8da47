// Questions that many passes ask about values and regions.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/combiners.h"
#include "xla/hlo/ir.h"

namespace kiln {

bool AreEqualSplats(Value a, Value b);

// Whether combining an element a second time is known to change nothing, as with a maximum.
bool IsIdempotent(const Computation& combiner);

// How often the results of the instructions with `opcode`, or else of all, are used. Unused ones are left
// out.
absl::flat_hash_map<Value, int> CountUses(const Computation& computation, std::optional<Opcode> opcode = {});

// The size of a scatter's windows, along each dimension of its target.
Dimensions ScatterWindowOf(const Instruction& scatter);

// Whether every trip of a loop hands on carry `number` as it came.
bool IsPassedThrough(const Instruction& loop, int number);

}  // namespace kiln
