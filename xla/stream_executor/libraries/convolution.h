// Convolutions and their gradients by cuDNN.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/shape.h"
#include "xla/stream_executor/libraries/dnn_api.h"

namespace kiln::libraries {

// The forward call is output[n, k, p] = sum of input[n, c, p * stride + w * dilation - padding] * filter[k,
// c, w] over w and the channels c of k's group. The others give its gradients, with the output's gradient in
// its place. There are two or three spatial dimensions.
struct ConvolutionProblem {
  using Api = DnnApi;
  enum class Kind : uint8_t {
    kForward,         // (input, filter) -> output
    kBackwardData,    // (filter, output) -> input
    kBackwardFilter,  // (input, output) -> filter
  };

  Kind kind = Kind::kForward;
  ElementType type = ElementType::kF32;  // f16, bf16, f32 or f64.
  Dimensions input, filter;              // In the order of the indices above.
  Dimensions strides, dilations, padding;
  bool channels_last = false;  // In memory, the second index of each array is the minor one.
  bool allows_tf32 = false;
  bool is_deterministic = false;

  int64_t groups() const { return input[1] / filter[1]; }
  Dimensions Output() const;
  Dimensions MemoryOrder() const;  // The indices from major to minor.
  std::vector<Shape> Operands() const;
  std::vector<Shape> Results() const;
};

// Fails if the library has no algorithm within the limit.
absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<DnnApi>& library, const ConvolutionProblem& problem,
                                               int64_t workspace_limit);

}  // namespace kiln::libraries
