// What CUDA's driver API and HIP have in common, down to their numbers. CUDA passes a device's addresses as
// 64-bit integers, which is the same at this level. The manual tests in abi/ check it all against their
// headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::driver {

struct Context;
struct Module;
struct Function;
struct Queue;   // A stream.
struct Marker;  // An event.
struct Graph;
struct Node;
struct GraphInstance;

enum Result : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kStubLibrary = 34,  // Only CUDA has this one,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kPeerAccessUnsupported = 217,
  kInvalidPtx = 218,
  kUnsupportedPtxVersion = 222,  // this one,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchOutOfResources = 701,
  kPeerAccessAlreadyEnabled = 704,
  kTooManyPeers = 711,  // this one,
  kLaunchFailed = 719,
  kNotPermitted = 800,  // this one
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kCaptureWrongThread = 908,
  kGraphUpdateFailure = 910,
  kInvalidClusterSize = 912,  // and this one.
};

enum FunctionAttribute : int {
  kMaxThreadsPerBlock = 0,
  kStaticSharedBytes = 1,
  kLocalBytes = 3,
  kRegisters = 4
};
enum CaptureMode : int { kCaptureThreadLocal = 1, kCaptureRelaxed = 2 };
enum PointerAttribute : int { kDeviceOrdinal = 9 };

inline constexpr unsigned kPinnedForAllDevices = 1;
inline constexpr unsigned kPinnedForKernels =
    2;  // Without it, HIP lets a running kernel miss the host's writes.
inline constexpr unsigned kUnifiedForAllStreams = 1;
inline constexpr unsigned kApartFromDefaultStream = 1;
inline constexpr unsigned kWithoutTiming = 2;

using HostFunction = void (*)(void*);

// Each row is Kiln's name, CUDA's symbol, HIP's symbol, and the parameters. All return a Result.
// clang-format off

// These need no current device.
#define KILN_DRIVER_QUERIES(X)                                                                               \
  X(Initialize, cuInit, hipInit, unsigned)                                                                   \
  X(GetVersion, cuDriverGetVersion, hipDriverGetVersion, int*)                                               \
  X(GetDeviceCount, cuDeviceGetCount, hipGetDeviceCount, int*)                                               \
  X(GetDevice, cuDeviceGet, hipDeviceGet, int*, int)                                                         \
  X(GetDeviceName, cuDeviceGetName, hipDeviceGetName, char*, int, int)                                       \
  X(GetDeviceMemory, cuDeviceTotalMem_v2, hipDeviceTotalMem, size_t*, int)                                   \
  X(GetDeviceAttribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int*, int, int)                         \
  X(CanAccessPeer, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, int*, int, int)                            \
  X(GetPointerAttribute, cuPointerGetAttribute, hipPointerGetAttribute, void*, PointerAttribute, void*)

#define KILN_DRIVER_CALLS(X)                                                                                 \
  X(Allocate, cuMemAlloc_v2, hipMalloc, void**, size_t)                                                      \
  X(AllocatePinned, cuMemHostAlloc, hipHostMalloc, void**, size_t, unsigned)                                 \
  X(AllocateUnified, cuMemAllocManaged, hipMallocManaged, void**, size_t, unsigned)                          \
  X(Free, cuMemFree_v2, hipFree, void*)                                                                      \
  X(FreePinned, cuMemFreeHost, hipHostFree, void*)                                                           \
  X(FillBytes, cuMemsetD8Async, hipMemsetD8Async, void*, uint8_t, size_t, Queue*)                            \
  X(FillWords, cuMemsetD32Async, hipMemsetD32Async, void*, uint32_t, size_t, Queue*)                         \
                                                                                                             \
  X(GetPriorityRange, cuCtxGetStreamPriorityRange, hipDeviceGetStreamPriorityRange, int*, int*)              \
  X(CreateQueue, cuStreamCreateWithPriority, hipStreamCreateWithPriority, Queue**, unsigned, int)            \
  X(DestroyQueue, cuStreamDestroy_v2, hipStreamDestroy, Queue*)                                              \
  X(QueryQueue, cuStreamQuery, hipStreamQuery, Queue*)                                                       \
  X(AwaitQueue, cuStreamSynchronize, hipStreamSynchronize, Queue*)                                           \
  X(EnqueueWait, cuStreamWaitEvent, hipStreamWaitEvent, Queue*, Marker*, unsigned)                           \
  X(EnqueueHostFunction, cuLaunchHostFunc, hipLaunchHostFunc, Queue*, HostFunction, void*)                   \
                                                                                                             \
  X(CreateMarker, cuEventCreate, hipEventCreateWithFlags, Marker**, unsigned)                                \
  X(DestroyMarker, cuEventDestroy_v2, hipEventDestroy, Marker*)                                              \
  X(RecordMarker, cuEventRecord, hipEventRecord, Marker*, Queue*)                                            \
  X(QueryMarker, cuEventQuery, hipEventQuery, Marker*)                                                       \
  X(AwaitMarker, cuEventSynchronize, hipEventSynchronize, Marker*)                                           \
  X(GetMilliseconds, cuEventElapsedTime_v2, hipEventElapsedTime, float*, Marker*, Marker*)                   \
                                                                                                             \
  X(UnloadModule, cuModuleUnload, hipModuleUnload, Module*)                                                  \
  X(GetFunction, cuModuleGetFunction, hipModuleGetFunction, Function**, Module*, const char*)                \
  X(GetFunctionAttribute, cuFuncGetAttribute, hipFuncGetAttribute, int*, FunctionAttribute, Function*)       \
  X(GetOccupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                               \
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int*, Function*, int, size_t)                        \
  X(Launch, cuLaunchKernel, hipModuleLaunchKernel, Function*, unsigned, unsigned, unsigned, unsigned,        \
    unsigned, unsigned, unsigned, Queue*, void**, void**)                                                    \
                                                                                                             \
  X(CreateGraph, cuGraphCreate, hipGraphCreate, Graph**, unsigned)                                           \
  X(DestroyGraph, cuGraphDestroy, hipGraphDestroy, Graph*)                                                   \
  X(GetNodes, cuGraphGetNodes, hipGraphGetNodes, Graph*, Node**, size_t*)                                    \
  X(BeginCapture, cuStreamBeginCapture_v2, hipStreamBeginCapture, Queue*, CaptureMode)                       \
  X(EndCapture, cuStreamEndCapture, hipStreamEndCapture, Queue*, Graph**)                                    \
  X(AddChildNode, cuGraphAddChildGraphNode, hipGraphAddChildGraphNode, Node**, Graph*, Node* const*, size_t, \
    Graph*)                                                                                                  \
  X(Instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, GraphInstance**, Graph*,         \
    uint64_t)                                                                                                \
  X(SetChildNode, cuGraphExecChildGraphNodeSetParams, hipGraphExecChildGraphNodeSetParams, GraphInstance*,   \
    Node*, Graph*)                                                                                           \
  X(LaunchGraph, cuGraphLaunch, hipGraphLaunch, GraphInstance*, Queue*)                                      \
  X(DestroyInstance, cuGraphExecDestroy, hipGraphExecDestroy, GraphInstance*)

// clang-format on

}  // namespace kiln::driver
