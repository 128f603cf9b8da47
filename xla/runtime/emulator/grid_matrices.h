// One lane's part in the matrix instructions, C += A B, with the operands where the vendors' manuals put
// them. `table` holds each lane's elements of A and then of B.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "xla/runtime/emulator/grid_abi.h"

namespace kiln {

inline constexpr int kEmulatedLaneFloats = kEmulatedLaneBytes / sizeof(float);

inline float RoundToTf32(float x) {
  return std::isnan(x) ? x : std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~uint32_t{0x1fff});
}

// mma.m16n8k16 on 16-bit floats, or mma.m16n8k8 on TF32.
inline void MultiplyAsNvidia(const float* table, int lane, int depth, float* sums) {
  const int packed = depth / 8;  // Elements in a register.
  const auto element = [&](int row, int k, int first_register) {
    const float x =
        table[(row % 8 * 4 + k / packed % 4) * kEmulatedLaneFloats + first_register * packed + k % packed];
    return packed == 1 ? RoundToTf32(x) : x;
  };
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < depth; ++k) {
      const int half = 2 * k >= depth;
      sums[i] += element(row, k, row / 8 + 2 * half) * element(column, k, 4 + half);
    }
  }
}

// v_mfma_f32_16x16x16 on 16-bit floats, or v_mfma_f32_16x16x4 on f32.
inline void MultiplyAsAmd(const float* table, int lane, int depth, float* sums) {
  const int count = depth / 4;  // A lane's elements of each factor.
  const auto element = [&](int line, int k, int first) {
    return table[(line + k / count * 16) * kEmulatedLaneFloats + first + k % count];
  };
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < depth; ++k)
      sums[i] += element(lane / 16 * 4 + i, k, 0) * element(lane % 16, k, count);
  }
}

}  // namespace kiln
