// Machine instructions that LLVM would not choose by itself. They take any number of lanes.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "xla/codegen/math/expression.h"

namespace kiln::math {

// IEEE 754's maximum or minimum, which x86 lacks.
Expr NativeExtremum(Expr a, Expr b, bool is_maximum);

// One of 16 floats as wide as `index`, by its low four bits.
Expr LookUp(absl::Span<const double> table, Expr index);

// Between f32 and the bits of an f16. These need `half_conversions`.
Expr FromHalfBits(Expr bits);
Expr ToHalfBits(Expr x);

// Needs `avx512_bf16`. Flushes subnormal numbers.
Expr ToBfloatBits(Expr x);

namespace avx512 {

// x 2^floor(exponent).
Expr Scale(Expr x, Expr exponent);

// The larger or smaller of two numbers, with -0 below +0. A NaN is ignored.
Expr Range(Expr a, Expr b, bool is_maximum);

// To 14 bits.
Expr EstimateRsqrt(Expr x);

// What FixUp gives for each class of input. The numbers are those of VFIXUPIMM.
enum class Response : uint32_t {
  kResult = 0,
  kInput = 1,
  kNan = 3,
  kMinusInfinity = 4,
  kInfinity = 5,
  kInfinityOfInputSign = 6,
  kZero = 8,
};
struct Responses {
  Response nan = Response::kInput;
  Response zero = Response::kResult;
  Response negative = Response::kResult;  // Infinity included.
  Response infinity = Response::kResult;
};
Expr FixUp(Expr result, Expr input, const Responses& responses);

}  // namespace avx512
}  // namespace kiln::math
