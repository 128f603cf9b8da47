// Which argument's memory each result of a program should take over.
#pragma once

#include <cstdint>
#include <vector>

#include "xla/hlo/ir.h"

namespace kiln {

// The number of the parameter that `value` is, or is an update of; or -1.
int64_t UpdatedParameter(Value value);

// Pairs each donated parameter with a result of its type and size, preferably one that is an update of it.
std::vector<Donation> PairDonations(const Module& module);

}  // namespace kiln
