#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace kiln::sort {

struct Operand {
  const void* in;
  void* out;
  int element_size;  // 1, 2, 4, 8 or 16 bytes.
};

// Puts every row of every operand into the stable, ascending order of the first, which holds unsigned keys
// of 4 or 8 bytes. A row has at most 2^32 elements. False if memory ran out.
[[nodiscard]] bool SortRows(absl::Span<const Operand> operands, int64_t rows, int64_t length);

}  // namespace kiln::sort
