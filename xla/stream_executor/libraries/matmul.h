// Matrix products by cuBLASLt and hipBLASLt.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/shape.h"
#include "xla/stream_executor/libraries/blas_lt_api.h"

namespace kiln::libraries {

enum class Arithmetic : uint8_t {
  kExact,
  kTf32,              // f32 operands may be rounded to 11 bits.
  kFastAccumulation,  // Partial sums of fp8 products may stay narrower than f32.
};

enum class Activation : uint8_t { kNone, kRelu, kGelu };  // GELU is the approximation by tanh.

// z = alpha * scales * lhs rhs + addend + bias, and result = activation(z) * result scale.
// An fp8 result saturates.
struct MatmulProblem {
  using Api = BlasLtApi;

  struct Matrix {
    ElementType type = ElementType::kF32;
    // Its dimensions from major to minor, as letters: "bmk". The minor one is not b, and the result's is n.
    std::string order;
    bool operator==(const Matrix&) const = default;
  };

  int64_t batch = 1, m = 0, n = 0, k = 0;
  Matrix lhs, rhs, result;
  Arithmetic arithmetic = Arithmetic::kExact;
  double alpha = 1;

  // Further operands, in this order.
  int scales = 0;                     // Up to two f32 scalars, for fp8 operands.
  std::optional<ElementType> addend;  // Laid out as the result is.
  std::optional<ElementType> bias;    // Of n elements.
  bool has_result_scale = false;      // An f32 scalar, for an fp8 result.

  Activation activation = Activation::kNone;
  // Further results, in this order.
  bool has_aux = false;   // z, for GELU's gradient.
  bool has_amax = false;  // The largest magnitude of activation(z) as an f32, for an fp8 result.

  int64_t SizeOf(char letter) const;
  Dimensions SizesOf(std::string_view order) const;
  std::vector<Shape> Operands() const;
  std::vector<Shape> Results() const;
};

inline bool IsFp8(ElementType type) { return IsFloat(type) && BitWidth(type) == 8; }
double LargestFinite(ElementType fp8);  // Where a result saturates.

// Fails if the library has no algorithm within the limit.
absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<BlasLtApi>& library, const MatmulProblem& problem,
                                               int64_t workspace_limit);

}  // namespace kiln::libraries
