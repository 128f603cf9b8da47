// Attention over ordinary arrays, as one kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "xla/backends/gpu/warp_kernel.h"

namespace kiln::gpu {

// The scores have some dimensions, the last of which counts the keys. Every array has a stride along each.
struct DenseAttention {
  struct Array {
    Value value;
    Dimensions strides;
  };
  // One operation on a logit, in f32. An operand is the logit so far, a constant, or an element of an array.
  struct Operation {
    struct Operand {
      std::optional<float> constant;
      int array = -1;  // In `others`.
    };
    Opcode opcode;
    std::vector<Operand> operands;
  };

  Dimensions extents;
  Array queries, keys, values;  // Each is contiguous along its heads, which are its last dimension.
  std::vector<Array> others;
  std::vector<Operation> operations;
  Shape result;
  Dimensions result_strides;  // The last is along the heads.
};

// Nothing if the kernel would be slower than separate products.
std::optional<Value> BuildDenseAttention(Builder& builder, const DenseAttention& attention,
                                         WarpKernels& kernels);

}  // namespace kiln::gpu
