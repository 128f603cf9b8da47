// The parts of a matrix product that depend on the instruction set.
//
// They work on words. A word is as wide as a sum, and holds the neighbours along the depth that one
// instruction multiplies: one f32 or f64, two bf16 or four s8. A step is one word's worth of depth. A panel
// holds, for each step in turn, a word of each of some columns (or rows) of an operand. Offsets and strides
// count bytes.
#pragma once

#include <cstdint>

#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/matrix/instruction_set.h"

namespace kiln {

// A stretch of the innermost depth loop.
struct DepthSegment {
  int64_t lhs_offset, rhs_offset;
  int64_t length;  // In elements.
  int64_t steps;
};

// Lines of an operand, that is its rows or its columns, over one segment.
struct Strip {
  const char* data;
  int64_t line_count, line_stride;
  int64_t length, depth_stride;
};

// The work on one panel of the right operand, for one block of depth.
struct PanelProduct {
  const DepthSegment *segments, *segments_end;
  // Offsets from `lhs` and `out`. The last is repeated: once in `out_rows`, kMaxRows times in `lhs_rows`.
  const int64_t *lhs_rows, *out_rows;
  int64_t row_count;

  const char* lhs;
  int64_t lhs_step_stride;
  int64_t lhs_prefetch_offset;  // From what a tile reads to what will be read soon.

  char* panel;      // Aligned, and a whole number of vectors wide.
  const char* rhs;  // The next three are for kernels that stream.
  int64_t rhs_depth_stride;
  bool fills_panel;
  // For kernels that read ahead: tiles between them fetch what follows the panel, this much at each step.
  int64_t read_ahead_stride;
  const char* read_ahead;

  char* out;
  int64_t last_vector_columns;
  bool accumulates;  // Adds to the output, rather than overwriting it.
};

struct ProductKernels {
  static constexpr int kMaxVectors = 4;
  static constexpr int kMaxRows = 8;

  // Computes rows [begin, end) in tiles of one size, each held in registers.
  using Tiles = void (*)(const PanelProduct& product, int64_t begin, int64_t end);
  struct Width {
    int max_rows;
    // By half the tile's rows, less one. The first read the panel, and the others may be null. The second
    // read the operand itself; they need contiguous columns and segments of whole words. The third are for an
    // operand that is already a sequence of panels.
    Tiles packed[kMaxRows / 2], streaming[kMaxRows / 2], reading_ahead[kMaxRows / 2];
  };

  int element_size, word_size;
  int lanes;  // Words in a vector.
  int max_vectors;
  bool streams_partial_vectors;
  Width widths[kMaxVectors];  // By the panel's vectors, less one.

  // Pads with zeros to whole words and whole vectors.
  void (*pack)(const Strip& strip, char* panel, int64_t step_stride);
  // May be null. Otherwise it must see each panel of the right operand, which it extends by a step.
  void (*seal)(char* panel, int64_t steps, int64_t vectors);
};

const ProductKernels& ProductKernelsFor(InstructionSet set, ProductNest::Types types);

}  // namespace kiln
