#include "xla/runtime/emulator/emulator.h"

#include <string>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/emulator/grid.h"
#include "xla/stream_executor/host/host_device.h"
#include "xla/stream_executor/simulated/simulation.h"

namespace kiln {
namespace driver {
namespace {

constexpr int kDeviceCount = 64;

absl::StatusOr<simulated::KernelCode> FindKernel(const std::shared_ptr<EmulatedModule>& module,
                                                 std::string_view name, const DeviceDescription& gpu) {
  KILN_ASSIGN_OR_RETURN(const EmulatedKernel kernel, module->Find(name));
  KILN_REQUIRE(kernel.warp_size() == gpu.warp_size, "It was compiled for warps of ", kernel.warp_size());
  const auto run = [module, kernel](const LaunchDimensions& dimensions, absl::Span<void* const> arguments) {
    KILN_REQUIRE(dimensions == LaunchDimensions::Linear(dimensions.blocks[0], dimensions.threads[0],
                                                        dimensions.shared_bytes),
                 "The emulator's grids and blocks have one axis");
    return kernel.Run(dimensions.blocks[0], dimensions.threads[0], dimensions.shared_bytes, arguments);
  };
  return simulated::KernelCode{{.max_threads_per_block = gpu.max_threads_per_block},
                               {kernel.argument_bytes().begin(), kernel.argument_bytes().end()},
                               run};
}

class EmulatorDriver final : public Driver {
 public:
  explicit EmulatorDriver(int warp_size) : warp_size_(warp_size) {
#define KILN_SIMULATE(name, ...) name = {this, #name, simulated::Exported<simulated::name>::Call};
    KILN_DRIVER_CALLS(KILN_SIMULATE)
  }

  std::string_view platform() const override { return "emulator"; }
  absl::StatusOr<int> CountDevices() const override { return kDeviceCount; }

  absl::StatusOr<Gpu> Open(int ordinal) const override {
    DeviceDescription description = warp_size_ == 32 ? simulated::DescribeH100() : simulated::DescribeMi300();
    description.name = "Kiln emulator";
    description.target = warp_size_ == 32 ? "emulator" : "emulator64";
    description.ordinal = ordinal;
    description.memory_bytes = HostDevice().description().memory_bytes;
    description.has_clusters = false;
    return Gpu{ordinal, new Context{Context::Rules::kEmulator, description}, description};
  }

  absl::StatusOr<int> OrdinalOf(const void* address) const override { return simulated::OrdinalOf(address); }

  absl::Status MakeCurrent(const Gpu& gpu) const override {
    simulated::CurrentContext() = gpu.context;
    return Translate(simulated::CheckCaller());
  }

  absl::Status EnablePeer(const Gpu&, const Gpu& peer) const override {
    return Translate(simulated::EnablePeer(*peer.context));
  }

  absl::StatusOr<Module*> LoadModule(const std::string& image) const override {
    KILN_ASSIGN_OR_RETURN(const std::shared_ptr<EmulatedModule> module, EmulatedModule::Load(image));
    return simulated::LoadModule([module, &gpu = simulated::CurrentContext()->description](
                                     std::string_view name) { return FindKernel(module, name, gpu); });
  }

  absl::Status AllowSharedMemory(Function* function, int bytes) const override {
    return Translate(simulated::AllowSharedMemory(function, bytes));
  }

  absl::Status Copy(const void* from, void* to, size_t size, Queue* queue) const override {
    return Translate(simulated::Copy(from, to, size, queue));
  }

  absl::Status Emulate(std::function<absl::Status()> routine, Queue* queue) const override {
    return Translate(simulated::Enqueue(queue, std::move(routine)));
  }

  absl::StatusOr<Node*> AddKernelNode(Graph* graph, Node* previous,
                                      const KernelLaunch& launch) const override {
    Node* node = nullptr;
    KILN_RETURN_IF_ERROR(
        Translate(simulated::AddKernelNode(&node, graph, {&previous, previous != nullptr}, launch.function,
                                           launch.dimensions, launch.parameters)));
    return node;
  }

  absl::Status SetKernelNode(GraphInstance* instance, Node* node, const KernelLaunch& launch) const override {
    return Translate(
        simulated::SetKernelNode(instance, node, launch.function, launch.dimensions, launch.parameters));
  }

 private:
  std::string Explain(Result) const override { return simulated::LastDescription(); }

  absl::Status Translate(const absl::Status& status) const {
    return status.ok() ? status : Failure("", simulated::Report(status));
  }

  const int warp_size_;
};

}  // namespace
}  // namespace driver

std::unique_ptr<driver::Driver> MakeEmulatorDriver(int warp_size) {
  return std::make_unique<driver::EmulatorDriver>(warp_size);
}

}  // namespace kiln
