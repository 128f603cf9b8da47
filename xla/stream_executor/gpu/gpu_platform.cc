#include "xla/stream_executor/gpu/gpu_platform.h"

#include <mutex>
#include <utility>
#include <vector>

#include "xla/base/status.h"
#include "xla/stream_executor/gpu/gpu_device.h"

namespace kiln {
namespace {

class GpuPlatform final : public Platform {
 public:
  GpuPlatform(std::unique_ptr<driver::Driver> driver, int count)
      : driver_(std::move(driver)), devices_(count) {}

  int device_count() const override { return static_cast<int>(devices_.size()); }

  absl::StatusOr<Device*> GetDevice(int ordinal, const MemoryOptions& options) override {
    KILN_REQUIRE(ordinal >= 0 && ordinal < device_count(), "The ", driver_->platform(), " platform has ",
                 device_count(), " devices, and none is number ", ordinal);
    const std::lock_guard lock(mutex_);
    if (devices_[ordinal] == nullptr) {
      KILN_ASSIGN_OR_RETURN(devices_[ordinal], GpuDevice::Open(*driver_, ordinal, options));
    }
    return devices_[ordinal].get();
  }

  absl::StatusOr<int> OrdinalOf(const void* address) override { return driver_->OrdinalOf(address); }

 private:
  const std::unique_ptr<driver::Driver> driver_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<GpuDevice>> devices_;
};

}  // namespace

absl::StatusOr<Platform*> OpenGpuPlatform(absl::StatusOr<std::unique_ptr<driver::Driver>> driver) {
  KILN_RETURN_IF_ERROR(driver.status());
  KILN_ASSIGN_OR_RETURN(const int count, (*driver)->CountDevices());
  return new GpuPlatform(*std::move(driver), count);
}

}  // namespace kiln
