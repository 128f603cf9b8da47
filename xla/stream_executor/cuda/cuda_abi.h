// What Kiln uses of CUDA's driver API, from version 12.0 on, beyond what it shares with HIP.
#pragma once

#include <array>
#include <cstddef>

#include "xla/stream_executor/gpu/driver_abi.h"

namespace kiln::driver::cuda {

enum DeviceAttribute : int {
  kMaxThreadsPerBlock = 1,
  kMaxBlocks = 5,
  kWarpSize = 10,
  kMultiprocessors = 16,
  kL2CacheBytes = 38,
  kMaxThreadsPerMultiprocessor = 39,
  kComputeMajor = 75,
  kComputeMinor = 76,
  kMaxSharedBytesPerBlock = 97,  // For a kernel that opts in.
  kHasClusters = 120,
};
enum LoadOption : int { kErrorLog = 5, kErrorLogSize = 6 };
inline constexpr int kMaxDynamicSharedBytes = 8;  // A function's attribute.
inline constexpr int kClusterAttribute = 4;       // A launch's.

struct KernelNodeParameters {
  Function* function;
  std::array<unsigned, 3> blocks, threads;
  unsigned shared_bytes;
  void** parameters;
  void** extra = nullptr;
  void* kernel = nullptr;
  Context* context = nullptr;
};

struct LaunchAttribute {
  int id = kClusterAttribute;
  alignas(8) std::array<unsigned, 3> cluster;
  char rest_of_union[52] = {};
};

struct LaunchConfiguration {
  std::array<unsigned, 3> blocks, threads;
  unsigned shared_bytes;
  Queue* queue;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// Each row is a symbol and its parameters.
// clang-format off
#define KILN_CUDA_CALLS(X)                                                                         \
  X(cuGetErrorName, Result, const char**)                                                          \
  X(cuGetErrorString, Result, const char**)                                                        \
  X(cuDevicePrimaryCtxRetain, Context**, int)                                                      \
  X(cuCtxSetCurrent, Context*)                                                                     \
  X(cuCtxEnablePeerAccess, Context*, unsigned)                                                     \
  X(cuMemcpyAsync, void*, const void*, size_t, Queue*)                                             \
  X(cuModuleLoadDataEx, Module**, const void*, unsigned, LoadOption*, void**)                      \
  X(cuFuncSetAttribute, Function*, int, int)                                                       \
  X(cuLaunchKernelEx, const LaunchConfiguration*, Function*, void**, void**)                       \
  X(cuGraphAddKernelNode_v2, Node**, Graph*, Node* const*, size_t, const KernelNodeParameters*)    \
  X(cuGraphExecKernelNodeSetParams_v2, GraphInstance*, Node*, const KernelNodeParameters*)
// clang-format on

}  // namespace kiln::driver::cuda
