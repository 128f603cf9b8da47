// What Kiln uses of HIP, from version 6.0 on, beyond what it shares with CUDA.
#pragma once

#include <array>
#include <cstddef>

#include "xla/stream_executor/gpu/driver_abi.h"

namespace kiln::driver::hip {

enum DeviceAttribute : int {
  kL2CacheBytes = 19,
  kComputeMajor = 23,
  kMaxBlocks = 29,
  kMaxThreadsPerBlock = 56,
  kMaxThreadsPerMultiprocessor = 57,
  kComputeMinor = 61,
  kMultiprocessors = 63,
  kMaxSharedBytesPerBlock = 74,
  kWarpSize = 87,
};
enum CopyKind : int { kCopyByAddress = 4 };
enum Advice : int { kCoarseGrained = 100 };

struct alignas(8) DeviceProperties {
  char before[1160];
  char architecture[256];  // With its features: "gfx942:sramecc+:xnack-".
  char after[56];
};

struct KernelNodeParameters {
  std::array<unsigned, 3> threads;
  void** extra = nullptr;
  Function* function;
  std::array<unsigned, 3> blocks;
  void** parameters;
  unsigned shared_bytes;
};

// Each row is a symbol and its parameters. hipGetErrorName and hipGetErrorString return their text instead.
// clang-format off
#define KILN_HIP_CALLS(X)                                                                        \
  X(hipGetLastError)                                                                             \
  X(hipGetDevicePropertiesR0600, DeviceProperties*, int)                                         \
  X(hipSetDevice, int)                                                                           \
  X(hipDeviceEnablePeerAccess, int, unsigned)                                                    \
  X(hipMemcpyAsync, void*, const void*, size_t, CopyKind, Queue*)                                \
  X(hipMemAdvise, const void*, size_t, Advice, int)                                              \
  X(hipModuleLoadData, Module**, const void*)                                                    \
  X(hipGraphAddKernelNode, Node**, Graph*, Node* const*, size_t, const KernelNodeParameters*)    \
  X(hipGraphExecKernelNodeSetParams, GraphInstance*, Node*, const KernelNodeParameters*)
// clang-format on

}  // namespace kiln::driver::hip
