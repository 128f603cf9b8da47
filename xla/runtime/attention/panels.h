// A block of K or V, packed for the register tiles of runtime/matrix.
#pragma once

#include <cstdint>

#include "xla/runtime/attention/routines.h"

namespace kiln::attention {

// The right operand of a product, which many blocks of rows then multiply, each perhaps by only a part of it.
class Panels {
 public:
  static constexpr int64_t kMaxRows = 24;  // A multiple of every tile's height.

  struct Range {
    int64_t begin, end;
  };

  static int64_t Size(const ProductKernels& kernels, int64_t columns, int64_t depth);  // In bytes.
  static int64_t ColumnsPerPanel(const ProductKernels& kernels) {
    return kernels.max_vectors * kernels.lanes;
  }

  // The lines of `operand` are the columns.
  Panels(const ProductKernels& kernels, const Strip& operand, char* memory);

  // Multiplies by a range of columns, which starts a panel, over a range of depth, which starts a word. The
  // rows of `lhs` and `out` start where those ranges do. Reads an even number of rows and whole words, and
  // writes whole panels.
  void Multiply(Rows<char> lhs, int64_t rows, Range columns, Range depth, Rows<float> out,
                bool accumulates) const;

 private:
  char* PanelAt(int64_t column) const { return memory_ + column * steps_ * kernels_.word_size; }
  int64_t VectorsAt(int64_t column) const;

  const ProductKernels& kernels_;
  char* const memory_;
  const int64_t columns_, steps_;
};

}  // namespace kiln::attention
