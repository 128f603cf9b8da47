#pragma once

#include "xla/kernel/stage.h"

namespace kiln {

// Gives a kReduce's combiner its `merges`, if it can be shown that the order of the terms does not matter or
// can be restored. A program promises only that a combiner is associative.
void FindMerges(Stage& reduction, NodeGraph& graph);

}  // namespace kiln
