#include "xla/stream_executor/rocm/rocm_driver.h"

#include <cstring>
#include <string>

#include "xla/stream_executor/gpu/vendor_driver.h"
#include "xla/stream_executor/rocm/hip_abi.h"

namespace kiln {
namespace driver::hip {
namespace {

KernelNodeParameters ParametersOf(const KernelLaunch& launch) {
  return {.threads = launch.dimensions.threads,
          .function = launch.function,
          .blocks = launch.dimensions.blocks,
          .parameters = launch.parameters,
          .shared_bytes = launch.dimensions.shared_bytes};
}

class RocmDriver final : public VendorDriver {
 public:
  absl::Status Load() {
    KILN_ASSIGN_OR_RETURN(const SharedLibrary library,
                          BindCommonCalls(Vendor::kAmd, {"libamdhip64.so.7", "libamdhip64.so.6"}));
    absl::Status status = library.Bind("hipGetErrorName", error_name_);
    status.Update(library.Bind("hipGetErrorString", error_text_));
    KILN_HIP_CALLS(KILN_BIND_OWN_CALL)
    return status;
  }

  std::string_view platform() const override { return "rocm"; }

  absl::StatusOr<Gpu> Open(int ordinal) const override {
    KILN_ASSIGN_OR_RETURN(Gpu gpu, Describe<DeviceAttribute>(ordinal));
    DeviceProperties properties = {};
    KILN_RETURN_IF_ERROR(hipGetDevicePropertiesR0600(&properties, ordinal));
    gpu.description.target.assign(properties.architecture, std::strcspn(properties.architecture, ":"));
    return gpu;
  }

  absl::Status MakeCurrent(const Gpu& gpu) const override { return hipSetDevice(gpu.description.ordinal); }

  absl::Status EnablePeer(const Gpu& gpu, const Gpu& peer) const override {
    KILN_RETURN_IF_ERROR(CheckPeers(gpu, peer));
    return hipDeviceEnablePeerAccess(peer.description.ordinal, 0);
  }

  // It starts out fine-grained, where an MI200 silently drops the float atomics that scatters use.
  absl::Status PrepareUnified(void* data, size_t size, int ordinal) const override {
    return hipMemAdvise(data, size, kCoarseGrained, ordinal);
  }

  absl::StatusOr<Module*> LoadModule(const std::string& image) const override {
    Module* module = nullptr;
    KILN_RETURN_IF_ERROR(hipModuleLoadData(&module, image.data()));
    return module;
  }

  absl::Status Copy(const void* from, void* to, size_t size, Queue* queue) const override {
    return hipMemcpyAsync(to, from, size, kCopyByAddress, queue);
  }

  absl::StatusOr<Node*> AddKernelNode(Graph* graph, Node* previous,
                                      const KernelLaunch& launch) const override {
    const KernelNodeParameters parameters = ParametersOf(launch);
    Node* node = nullptr;
    KILN_RETURN_IF_ERROR(
        hipGraphAddKernelNode(&node, graph, ListOf(previous), previous != nullptr, &parameters));
    return node;
  }

  absl::Status SetKernelNode(GraphInstance* instance, Node* node, const KernelLaunch& launch) const override {
    const KernelNodeParameters parameters = ParametersOf(launch);
    return hipGraphExecKernelNodeSetParams(instance, node, &parameters);
  }

  // HIP promises nothing about an instance that is running, and keeps the arguments of every patch until the
  // instance is destroyed.
  bool PatchesGraphsFreely() const override { return false; }

 private:
  std::string Explain(Result result) const override {
    hipGetLastError.function();  // Or a library that checks its own launch would find this error.
    return absl::StrCat(error_name_(result), ": ", error_text_(result));
  }

  KILN_HIP_CALLS(KILN_DECLARE_OWN_CALL)
  const char* (*error_name_)(Result) = nullptr;
  const char* (*error_text_)(Result) = nullptr;
};

}  // namespace
}  // namespace driver::hip

absl::StatusOr<std::unique_ptr<driver::Driver>> LoadRocmDriver() {
  auto loaded = std::make_unique<driver::hip::RocmDriver>();
  KILN_RETURN_IF_ERROR(loaded->Load());
  return loaded;
}

}  // namespace kiln
