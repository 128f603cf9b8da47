// What reduce, reduce-window, dot and convolution have in common: each element combines many.
#pragma once

#include <cstdint>

#include "xla/hlo/ir.h"

namespace kiln {

bool IsReduction(Opcode opcode);

// The sizes of what one element of the result combines. For a convolution: the window, then the features.
Dimensions CombinedExtents(const Instruction& reduction);

// A dot or convolution as a batch of matrix products.
struct ProductSizes {
  int64_t rows, columns, depth;
};
ProductSizes SizesOf(const Instruction& product);

// Whether a dot or convolution reuses its operands enough to be worth computing in register tiles, from
// operands in memory.
bool IsTiledProduct(const Instruction& instruction);

// About how many operations the region's expression has, with its own reductions written out.
double OperationCount(const Computation& region);
// Lowering refuses more, since a combiner is one expression and walks over expressions recurse.
inline constexpr int kMaxCombinerOperations = 2000;

// Whether a reduction combines so few elements that it is written out as one expression.
bool IsUnrolledReduction(const Instruction& instruction);

}  // namespace kiln
