#include "xla/runtime/attention/panels.h"

#include <algorithm>

#include "xla/base/arithmetic.h"

namespace kiln::attention {
namespace {

int64_t StepsIn(const ProductKernels& kernels, int64_t depth) {
  return CeilDivide(depth * kernels.element_size, sizeof(float));
}

}  // namespace

int64_t Panels::Size(const ProductKernels& kernels, int64_t columns, int64_t depth) {
  return RoundUp(columns, kernels.lanes) * StepsIn(kernels, depth) * kernels.word_size;
}

Panels::Panels(const ProductKernels& kernels, const Strip& operand, char* memory)
    : kernels_(kernels),
      memory_(memory),
      columns_(operand.line_count),
      steps_(StepsIn(kernels, operand.length)) {
  for (int64_t column = 0; column < columns_; column += ColumnsPerPanel(kernels)) {
    Strip strip = operand;
    strip.data += column * operand.line_stride;
    strip.line_count = std::min(ColumnsPerPanel(kernels), columns_ - column);
    kernels.pack(strip, PanelAt(column), VectorsAt(column) * kernels.lanes * kernels.word_size);
  }
}

int64_t Panels::VectorsAt(int64_t column) const {
  const int64_t left = columns_ - column;
  return left >= ColumnsPerPanel(kernels_) ? kernels_.max_vectors : CeilDivide(left, kernels_.lanes);
}

void Panels::Multiply(Rows<char> lhs, int64_t rows, Range columns, Range depth, Rows<float> out,
                      bool accumulates) const {
  int64_t lhs_rows[kMaxRows + ProductKernels::kMaxRows], out_rows[kMaxRows];
  for (int64_t row = 0; row < std::ssize(lhs_rows); ++row) lhs_rows[row] = row * lhs.stride;
  for (int64_t row = 0; row < kMaxRows; ++row) out_rows[row] = row * out.stride;
  const DepthSegment segment{.steps = StepsIn(kernels_, depth.end - depth.begin)};
  PanelProduct product{.segments = &segment,
                       .segments_end = &segment + 1,
                       .lhs_rows = lhs_rows,
                       .out_rows = out_rows,
                       .row_count = rows,
                       .lhs = lhs.data,
                       .lhs_step_stride = kernels_.word_size,
                       .lhs_prefetch_offset = ProductKernels::kMaxRows * lhs.stride,
                       .last_vector_columns = kernels_.lanes,
                       .accumulates = accumulates};
  const int64_t even_rows = RoundUp(rows, 2);
  for (int64_t column = columns.begin; column < columns.end; column += ColumnsPerPanel(kernels_)) {
    const int64_t vectors = VectorsAt(column);
    product.panel =
        PanelAt(column) + StepsIn(kernels_, depth.begin) * vectors * kernels_.lanes * kernels_.word_size;
    product.out = reinterpret_cast<char*>(out[0] + column - columns.begin);
    const ProductKernels::Width& width = kernels_.widths[vectors - 1];
    const int64_t tall_end = even_rows == kMaxRows ? kMaxRows : even_rows - even_rows % width.max_rows;
    width.packed[width.max_rows / 2 - 1](product, 0, tall_end);
    if (tall_end < even_rows) width.packed[(even_rows - tall_end) / 2 - 1](product, tall_end, even_rows);
  }
}

}  // namespace kiln::attention
