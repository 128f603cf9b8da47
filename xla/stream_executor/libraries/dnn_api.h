// The convolutions in the C API of cuDNN 9.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/libraries/library.h"

namespace kiln::libraries {

// The three directions have equal signatures. Their operands and result are (x, w, y) going forward,
// (w, dy, dx) for the data's gradient and (x, dy, dw) for the filter's.
#define KILN_DNN_DIRECTION(X, Direction)                                                                    \
  X(GetConvolution##Direction##Algorithm_v7, (void* handle, void* first, void* second, void* convolution,   \
                                              void* result, int capacity, int* count, DnnCandidate* found)) \
  X(GetConvolution##Direction##WorkspaceSize, (void* handle, void* first, void* second, void* convolution,  \
                                               void* result, int algorithm, size_t* bytes))                 \
  X(Convolution##Direction,                                                                                 \
    (void* handle, const void* alpha, void* first, const void* first_data, void* second,                    \
     const void* second_data, void* convolution, int algorithm, void* workspace, size_t workspace_bytes,    \
     const void* beta, void* result, void* result_data))

#define KILN_DNN_FUNCTIONS(X)                                                                         \
  X(Create, (void** handle))                                                                          \
  X(SetStream, (void* handle, void* stream))                                                          \
  X(CreateTensorDescriptor, (void** tensor))                                                          \
  X(SetTensorNdDescriptor, (void* tensor, int type, int rank, const int* sizes, const int* strides))  \
  X(DestroyTensorDescriptor, (void* tensor))                                                          \
  X(CreateFilterDescriptor, (void** filter))                                                          \
  X(SetFilterNdDescriptor, (void* filter, int type, int format, int rank, const int* sizes))          \
  X(DestroyFilterDescriptor, (void* filter))                                                          \
  X(CreateConvolutionDescriptor, (void** convolution))                                                \
  X(SetConvolutionNdDescriptor, (void* convolution, int rank, const int* padding, const int* strides, \
                                 const int* dilations, int mode, int compute_type))                   \
  X(SetConvolutionGroupCount, (void* convolution, int groups))                                        \
  X(SetConvolutionMathType, (void* convolution, int math))                                            \
  X(DestroyConvolutionDescriptor, (void* convolution))                                                \
  KILN_DNN_DIRECTION(X, Forward)                                                                      \
  KILN_DNN_DIRECTION(X, BackwardData)                                                                 \
  KILN_DNN_DIRECTION(X, BackwardFilter)

enum DnnType : int { kDnnF32 = 0, kDnnF64 = 1, kDnnF16 = 2, kDnnBF16 = 9 };
enum DnnFormat : int { kChannelsFirst = 0, kChannelsLast = 1 };
// All but kFmaMath may round f32 to TF32. kConvertingMath may round it to f16.
enum DnnMath : int { kDefaultMath = 0, kTensorCoreMath = 1, kConvertingMath = 2, kFmaMath = 3 };
inline constexpr int kCrossCorrelation = 1;

struct DnnCandidate {
  int algorithm;
  int status;
  float milliseconds;
  size_t workspace_bytes;
  int is_deterministic;
  int math;
  int reserved[3];
};

struct DnnApi {
  using Handles = void*;

  static absl::StatusOr<DnnApi> Load(Vendor vendor);
  absl::Status Open(Handles& handle) const;

  std::string_view name = "cuDNN";
  KILN_DNN_FUNCTIONS(KILN_LIBRARY_FUNCTION)
};

}  // namespace kiln::libraries
