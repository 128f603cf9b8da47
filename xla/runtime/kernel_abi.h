// The contract between generated code and the runtime.
#pragma once

#include <atomic>
#include <cstdint>

namespace kiln {

// Buffers that the runtime allocates, and scratch memory, are aligned to this. Parameters may not be.
inline constexpr int64_t kBufferAlignment = 64;

// `buffers` holds the thunk's inputs, then its outputs. A long loop returns early once `cancelled` is set.
using KernelFunction = void (*)(void* const* buffers, int64_t task, void* scratch,
                                const std::atomic<int32_t>* cancelled);

// One loop of a routine that generated code calls. Strides count elements and may be zero or negative.
struct StridedLoop {
  int64_t extent;
  int64_t lhs_stride;  // For a copy, of the source.
  int64_t rhs_stride;
  int64_t out_stride;
};

// out[batch, row, column] = sum over depth of lhs[batch, row, depth] * rhs[batch, depth, column], where
// batch, row and depth are each a nest of loops, outermost first. Columns are contiguous in `out`.
struct ProductNest {
  static constexpr int kMaxLoops = 4;
  enum Types : int64_t { kF32, kF64, kBF16ToF32, kS8ToS32 };
  Types types;
  int64_t batch_count, row_count, depth_count;
  StridedLoop batch[kMaxLoops], row[kMaxLoops], depth[kMaxLoops];
  StridedLoop column;
};

// Precompiled routines, on the calling thread. The loader resolves them by name.
extern "C" {
void kiln_product(const ProductNest* nest, const void* lhs, const void* rhs, void* out);
// out[column * out_stride + row] = in[row * in_stride + column], for elements of 1, 2, 4, 8 or 16 bytes.
void kiln_transpose(int64_t element_size, int64_t rows, int64_t columns, const void* in, int64_t in_stride,
                    void* out, int64_t out_stride);
}

}  // namespace kiln
