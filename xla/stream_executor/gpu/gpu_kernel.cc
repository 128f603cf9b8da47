#include "xla/stream_executor/gpu/gpu_kernel.h"

#include <utility>

#include "xla/base/status.h"
#include "xla/stream_executor/gpu/gpu_device.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<GpuModule>> GpuModule::Load(const GpuDevice& device, std::string_view image) {
  auto module = std::make_unique<GpuModule>(std::string(image));
  KILN_ASSIGN_OR_RETURN(driver::Module* const handle, device.driver().LoadModule(module->image));
  module->handle = {handle, {&device, &device.driver().UnloadModule}};
  return module;
}

absl::StatusOr<std::shared_ptr<const Kernel>> GpuKernel::Find(const GpuDevice& device,
                                                              std::shared_ptr<const GpuModule> module,
                                                              std::string_view name) {
  const driver::Driver& driver = device.driver();
  auto kernel = std::make_shared<GpuKernel>();
  kernel->device_ = &device;
  kernel->module_ = std::move(module);
  kernel->name_ = name;
  KILN_RETURN_IF_ERROR(
      driver.GetFunction(&kernel->function_, kernel->module_->handle.get(), kernel->name_.c_str()));

  KernelMetadata& metadata = kernel->metadata_;
  for (const auto& [field, attribute] : {std::pair(&metadata.registers_per_thread, driver::kRegisters),
                                         {&metadata.static_shared_bytes, driver::kStaticSharedBytes},
                                         {&metadata.local_bytes_per_thread, driver::kLocalBytes},
                                         {&metadata.max_threads_per_block, driver::kMaxThreadsPerBlock}}) {
    KILN_RETURN_IF_ERROR(driver.GetFunctionAttribute(field, attribute, kernel->function_));
  }
  // This only lifts a limit, so doing it now costs small launches nothing and spares large ones a check.
  KILN_RETURN_IF_ERROR(driver.AllowSharedMemory(
      kernel->function_, device.description().max_shared_bytes_per_block - metadata.static_shared_bytes));
  return kernel;
}

absl::StatusOr<int> GpuKernel::Occupancy(int threads_per_block, int shared_bytes) const {
  KILN_RETURN_IF_ERROR(device_->MakeCurrent());
  int blocks = 0;
  KILN_RETURN_IF_ERROR(device_->driver().GetOccupancy(&blocks, function_, threads_per_block, shared_bytes));
  return blocks;
}

}  // namespace kiln
