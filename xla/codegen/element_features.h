// What element code may assume of its target, and of its inputs.
#pragma once

namespace kiln {

struct ElementFeatures {
  bool x86 = false;  // SSE4.2 at least.
  bool fused_multiply_add = false;
  bool half_conversions = false;  // Instructions between f16 and f32.
  bool avx512 = false;
  bool avx512_bf16 = false;
  bool flushes_denormals = false;  // Arithmetic reads and writes subnormal f32 and f64 as zero.
  bool fast_min_max = false;
  bool approximate_functions = false;  // Those of f32 may be wrong in their last nine or ten bits.

  bool operator==(const ElementFeatures&) const = default;
};

}  // namespace kiln
