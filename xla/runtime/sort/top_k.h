#pragma once

#include <cstdint>

#include "xla/base/element_type.h"

namespace kiln::sort {

struct TopKProblem {
  ElementType type;  // An integer or a float, of 32 or 64 bits.
  int64_t rows, length, k;
  bool largest = true;
};

// The first k values of every row and their positions, in total order with ties by position. False if memory
// ran out.
[[nodiscard]] bool SelectTopK(const TopKProblem& problem, const void* in, void* values, int32_t* positions);

}  // namespace kiln::sort
