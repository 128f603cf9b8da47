// Modules that a driver has loaded, and their kernels.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/container/fixed_array.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/stream_executor/gpu/driver.h"
#include "xla/stream_executor/kernel.h"

namespace kiln {

class GpuDevice;

struct GpuModule {
  using Key = std::string_view;
  Key key() const { return image; }

  // The device must be current.
  static absl::StatusOr<std::unique_ptr<GpuModule>> Load(const GpuDevice& device, std::string_view image);

  std::string image;  // HIP goes on reading it.
  driver::Owned<driver::Module> handle;
};

class GpuKernel final : public Kernel {
 public:
  // The device must be current.
  static absl::StatusOr<std::shared_ptr<const Kernel>> Find(const GpuDevice& device,
                                                            std::shared_ptr<const GpuModule> module,
                                                            std::string_view name);

  std::string_view name() const override { return name_; }
  const KernelMetadata& metadata() const override { return metadata_; }
  absl::StatusOr<int> Occupancy(int threads_per_block, int shared_bytes) const override;

 private:
  friend class PackedLaunch;

  const GpuDevice* device_ = nullptr;
  std::shared_ptr<const GpuModule> module_;
  std::string name_;
  driver::Function* function_ = nullptr;
  KernelMetadata metadata_;
};

// A launch as drivers take it. Refers to its arguments.
class PackedLaunch : public driver::KernelLaunch {
 public:
  PackedLaunch(const Kernel& kernel, const LaunchDimensions& dimensions, absl::Span<void* const> arguments)
      : KernelLaunch{static_cast<const GpuKernel&>(kernel).function_, dimensions},
        addresses_(arguments.size() + 1) {
    for (size_t i = 0; i < arguments.size(); ++i) addresses_[i] = const_cast<void**>(&arguments[i]);
    addresses_.back() = nullptr;  // By which the emulator notices too few arguments.
    parameters = addresses_.data();
  }

  bool has_clusters() const { return dimensions.cluster != LaunchDimensions::Extents{1, 1, 1}; }

 private:
  absl::FixedArray<void*, 64> addresses_;
};

}  // namespace kiln
