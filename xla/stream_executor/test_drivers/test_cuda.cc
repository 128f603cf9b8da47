// A libcuda with the limits of an H100. It reads the declarations in PTX, and nothing else.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "xla/base/status.h"
#include "xla/stream_executor/cuda/cuda_abi.h"
#include "xla/stream_executor/test_drivers/core.h"

namespace kiln::driver::test {

Context* MakeContext(int ordinal) {
  return NewContext(Context::Rules::kCuda, simulated::DescribeH100(), ordinal);
}

absl::Status GetDeviceAttribute(int* value, int attribute, int device) {
  if (attribute != cuda::kHasClusters) {
    return GetCommonAttribute<cuda::DeviceAttribute>(value, attribute, device);
  }
  *value = 1;
  return ContextOf(device).status();
}

namespace {

using simulated::Refuse;

// The number after a directive such as ".target sm_", or 0.
int NumberAfter(std::string_view ptx, std::string_view directive) {
  const size_t at = ptx.find(directive);
  return at == std::string_view::npos ? 0 : std::atoi(ptx.data() + at + directive.size());
}

absl::Status CheckPtx(std::string_view ptx) {
  const int version = NumberAfter(ptx, ".version "), target = NumberAfter(ptx, ".target sm_");
  if (version == 0 || target == 0) return Refuse(kInvalidPtx, "line 1: the version or the target is missing");
  if (version > 9) return Refuse(kUnsupportedPtxVersion, "line 1: the PTX is newer than the driver");
  return target <= 90 ? absl::OkStatus()
                      : Refuse(kNoBinaryForGpu, "line 2: the target is newer than the GPU");
}

absl::StatusOr<simulated::KernelCode> FindKernel(std::string_view ptx, std::string_view name) {
  const size_t start = ptx.find(absl::StrCat(".entry ", name, "("));
  if (start == std::string_view::npos) return absl::NotFoundError("The module has no such kernel");
  const std::string_view heading = ptx.substr(start, ptx.find('{', start) - start);
  simulated::KernelCode kernel = MakeKernel(name, CountOccurrences(heading, ".param"));
  if (const int bound = NumberAfter(heading, ".maxntid "); bound > 0) {
    kernel.metadata.max_threads_per_block = bound;
  }
  return kernel;
}

absl::Status LoadModule(Module** module, const void* image, unsigned count, cuda::LoadOption* options,
                        void** values) {
  const std::string ptx(static_cast<const char*>(image));
  if (const absl::Status status = CheckPtx(ptx); !status.ok()) {
    const auto value_of = [&](cuda::LoadOption option) {
      const size_t position = std::find(options, options + count, option) - options;
      return position < count ? values[position] : nullptr;
    };
    std::snprintf(static_cast<char*>(value_of(cuda::kErrorLog)),
                  reinterpret_cast<size_t>(value_of(cuda::kErrorLogSize)), "ptxas %s",
                  absl::StatusMessageAsCStr(status));
    return status;
  }
  *module = simulated::LoadModule([ptx](std::string_view name) { return FindKernel(ptx, name); });
  return absl::OkStatus();
}

absl::Status RetainContext(Context** context, int device) {
  KILN_ASSIGN_OR_RETURN(*context, ContextOf(device));
  return absl::OkStatus();
}

absl::Status MakeCurrent(Context* context) {
  simulated::CurrentContext() = context;
  return absl::OkStatus();
}

absl::Status EnablePeerContext(Context* peer, unsigned flags) {
  return flags == 0 ? EnablePeer(*peer) : Refuse(kInvalidValue, "The flags must be 0");
}

absl::Status Copy(void* to, const void* from, size_t size, Queue* queue) {
  return simulated::Copy(from, to, size, queue);
}

absl::Status SetFunctionAttribute(Function* function, int attribute, int value) {
  if (attribute != cuda::kMaxDynamicSharedBytes) return Refuse(kInvalidValue, "That attribute cannot be set");
  return simulated::AllowSharedMemory(function, value);
}

absl::Status LaunchInClusters(const cuda::LaunchConfiguration* launch, Function* function, void** parameters,
                              void**) {
  LaunchDimensions dimensions = DimensionsOf(*launch);
  for (const cuda::LaunchAttribute& attribute : absl::Span(launch->attributes, launch->attribute_count)) {
    if (attribute.id != cuda::kClusterAttribute) {
      return Refuse(kInvalidValue, "A launch has no such attribute");
    }
    dimensions.cluster = attribute.cluster;
  }
  return simulated::LaunchKernel(function, dimensions, launch->queue, parameters);
}

}  // namespace

extern "C" Result cuGetErrorName(Result result, const char** name) {
  *name = NameOf(result);
  return kSuccess;
}

extern "C" Result cuGetErrorString(Result, const char** text) {
  *text = simulated::LastDescription().c_str();
  return kSuccess;
}

#define KILN_EXPORT_QUERY(name, symbol, hip_symbol, ...) KILN_EXPORT(symbol, name, false, name)
#define KILN_EXPORT_CALL(name, symbol, hip_symbol, ...) KILN_EXPORT(symbol, name, true, simulated::name)
KILN_DRIVER_QUERIES(KILN_EXPORT_QUERY)
KILN_DRIVER_CALLS(KILN_EXPORT_CALL)
KILN_EXPORT(cuDevicePrimaryCtxRetain, Open, false, RetainContext)
KILN_EXPORT(cuCtxSetCurrent, MakeCurrent, false, MakeCurrent)
KILN_EXPORT(cuCtxEnablePeerAccess, EnablePeer, true, EnablePeerContext)
KILN_EXPORT(cuMemcpyAsync, Copy, true, Copy)
KILN_EXPORT(cuModuleLoadDataEx, LoadModule, true, LoadModule)
KILN_EXPORT(cuFuncSetAttribute, AllowSharedMemory, true, SetFunctionAttribute)
KILN_EXPORT(cuLaunchKernelEx, LaunchInClusters, true, LaunchInClusters)
KILN_EXPORT(cuGraphAddKernelNode_v2, AddKernelNode, true, AddKernelNode<cuda::KernelNodeParameters>)
KILN_EXPORT(cuGraphExecKernelNodeSetParams_v2, SetKernelNode, true, SetKernelNode<cuda::KernelNodeParameters>)

}  // namespace kiln::driver::test
