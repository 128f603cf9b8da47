#pragma once

#include <cstdint>

namespace kiln::sort {

struct TopKProblem {
  bool is_unsigned, is_float;
  int element_size;  // 4 or 8 bytes.
  int64_t rows, length, k;
  bool largest = true;
};

// The first k values of every row and their positions, in total order with ties by position. False if memory
// ran out.
[[nodiscard]] bool SelectTopK(const TopKProblem& problem, const void* in, void* values, int32_t* positions);

}  // namespace kiln::sort
