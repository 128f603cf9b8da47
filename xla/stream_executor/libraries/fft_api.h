// The C API of cuFFT 11 and 12, and of hipFFT, which copies it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "xla/stream_executor/libraries/library.h"

namespace kiln::libraries {

// An int for cuFFT and a pointer for hipFFT. Either travels in one register, and starts at the low byte.
using FftHandle = uintptr_t;

#define KILN_FFT_FUNCTIONS(X)                                                                                \
  X(Create, (FftHandle * plan))                                                                              \
  X(Destroy, (FftHandle plan))                                                                               \
  X(SetAutoAllocation, (FftHandle plan, int allocates))                                                      \
  X(MakePlanMany64, (FftHandle plan, int rank, long long* lengths, long long* in_sizes, long long in_stride, \
                     long long in_distance, long long* out_sizes, long long out_stride,                      \
                     long long out_distance, int type, long long batch, size_t* workspace_bytes))            \
  X(SetWorkArea, (FftHandle plan, void* workspace))                                                          \
  X(SetStream, (FftHandle plan, void* stream))                                                               \
  X(ExecC2C, (FftHandle plan, void* in, void* out, int direction))                                           \
  X(ExecZ2Z, (FftHandle plan, void* in, void* out, int direction))                                           \
  X(ExecR2C, (FftHandle plan, void* in, void* out))                                                          \
  X(ExecD2Z, (FftHandle plan, void* in, void* out))                                                          \
  X(ExecC2R, (FftHandle plan, void* in, void* out))                                                          \
  X(ExecZ2D, (FftHandle plan, void* in, void* out))

enum FftType : int { kC2C = 0x29, kR2C = 0x2a, kC2R = 0x2c, kZ2Z = 0x69, kD2Z = 0x6a, kZ2D = 0x6c };
enum FftDirection : int { kFftForward = -1, kFftInverse = 1 };

struct FftApi {
  using Handles = std::monostate;  // It has only plans.

  static absl::StatusOr<FftApi> Load(Vendor vendor);
  absl::Status Open(Handles&) const { return absl::OkStatus(); }

  std::string_view name;
  KILN_FFT_FUNCTIONS(KILN_LIBRARY_FUNCTION)
};

}  // namespace kiln::libraries
