#include "xla/stream_executor/cuda/cuda_driver.h"

#include <string>

#include "xla/stream_executor/cuda/cuda_abi.h"
#include "xla/stream_executor/gpu/vendor_driver.h"

namespace kiln {
namespace driver::cuda {
namespace {

KernelNodeParameters ParametersOf(const KernelLaunch& launch) {
  const LaunchDimensions& dimensions = launch.dimensions;
  return {launch.function, dimensions.blocks, dimensions.threads, dimensions.shared_bytes, launch.parameters};
}

class CudaDriver final : public VendorDriver {
 public:
  absl::Status Load() {
    KILN_ASSIGN_OR_RETURN(const SharedLibrary library, BindCommonCalls(Vendor::kNvidia, {"libcuda.so.1"}));
    absl::Status status;
    KILN_CUDA_CALLS(KILN_BIND_OWN_CALL)
    return status;
  }

  std::string_view platform() const override { return "cuda"; }

  absl::StatusOr<Gpu> Open(int ordinal) const override {
    KILN_ASSIGN_OR_RETURN(Gpu gpu, Describe<DeviceAttribute>(ordinal));
    DeviceDescription& description = gpu.description;
    const int capability = 10 * description.compute_major + description.compute_minor;
    description.target = absl::StrCat("sm_", capability, capability == 90 ? "a" : "");
    int has_clusters = 0;
    KILN_RETURN_IF_ERROR(GetDeviceAttribute(&has_clusters, kHasClusters, gpu.handle));
    description.has_clusters = has_clusters != 0;
    // The context that CUDA's runtime uses, so that libraries and other frameworks can share Kiln's memory.
    KILN_RETURN_IF_ERROR(cuDevicePrimaryCtxRetain(&gpu.context, gpu.handle));
    return gpu;
  }

  absl::Status MakeCurrent(const Gpu& gpu) const override { return cuCtxSetCurrent(gpu.context); }

  absl::Status EnablePeer(const Gpu& gpu, const Gpu& peer) const override {
    KILN_RETURN_IF_ERROR(CheckPeers(gpu, peer));
    return cuCtxEnablePeerAccess(peer.context, 0);
  }

  absl::StatusOr<Module*> LoadModule(const std::string& image) const override {
    char log[4096] = {};
    LoadOption options[] = {kErrorLog, kErrorLogSize};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
    Module* module = nullptr;
    const absl::Status status =
        cuModuleLoadDataEx(&module, image.c_str(), std::size(options), options, values);
    if (status.ok()) return module;
    return absl::Status(status.code(), absl::StrCat(status.message(), *log != '\0' ? "\n" : "", log));
  }

  absl::Status AllowSharedMemory(Function* function, int bytes) const override {
    return cuFuncSetAttribute(function, kMaxDynamicSharedBytes, bytes);
  }

  absl::Status Copy(const void* from, void* to, size_t size, Queue* queue) const override {
    return cuMemcpyAsync(to, from, size, queue);
  }

  absl::Status LaunchInClusters(const KernelLaunch& launch, Queue* queue) const override {
    const LaunchDimensions& dimensions = launch.dimensions;
    LaunchAttribute attribute{.cluster = dimensions.cluster};
    const LaunchConfiguration configuration{
        dimensions.blocks, dimensions.threads, dimensions.shared_bytes, queue, &attribute, 1};
    return cuLaunchKernelEx(&configuration, launch.function, launch.parameters, nullptr);
  }

  absl::StatusOr<Node*> AddKernelNode(Graph* graph, Node* previous,
                                      const KernelLaunch& launch) const override {
    const KernelNodeParameters parameters = ParametersOf(launch);
    Node* node = nullptr;
    KILN_RETURN_IF_ERROR(
        cuGraphAddKernelNode_v2(&node, graph, ListOf(previous), previous != nullptr, &parameters));
    return node;
  }

  absl::Status SetKernelNode(GraphInstance* instance, Node* node, const KernelLaunch& launch) const override {
    const KernelNodeParameters parameters = ParametersOf(launch);
    return cuGraphExecKernelNodeSetParams_v2(instance, node, &parameters);
  }

 private:
  std::string Explain(Result result) const override {
    const char *name = nullptr, *text = nullptr;
    if (cuGetErrorName.function(result, &name) == kSuccess &&
        cuGetErrorString.function(result, &text) == kSuccess) {
      return absl::StrCat(name, ": ", text);
    }
    if (result == kStubLibrary) return "libcuda.so.1 is the CUDA toolkit's stub, and not a driver";
    return absl::StrCat("CUDA error ", static_cast<int>(result));
  }

  KILN_CUDA_CALLS(KILN_DECLARE_OWN_CALL)
};

}  // namespace
}  // namespace driver::cuda

absl::StatusOr<std::unique_ptr<driver::Driver>> LoadCudaDriver() {
  auto loaded = std::make_unique<driver::cuda::CudaDriver>();
  KILN_RETURN_IF_ERROR(loaded->Load());
  return loaded;
}

}  // namespace kiln
