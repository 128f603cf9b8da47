// A device of the test driver that the test's parameter names.
#pragma once

#include <memory>
#include <string>

#include "absl/log/check.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/stream_executor/cuda/cuda_driver.h"
#include "xla/stream_executor/gpu/gpu_device.h"
#include "xla/stream_executor/rocm/rocm_driver.h"
#include "xla/stream_executor/test_drivers/harness.h"

namespace kiln {

class DriverFixture : public testing::TestWithParam<std::string> {
 protected:
  static constexpr LaunchDimensions kOneThread = {};

  bool IsCuda() const { return GetParam() == "cuda"; }

  std::unique_ptr<driver::Driver> Load() const {
    std::unique_ptr<driver::Driver> loaded = (IsCuda() ? LoadCudaDriver() : LoadRocmDriver()).value();
    CHECK_OK(loaded->CountDevices().status());
    return loaded;
  }

  std::unique_ptr<GpuDevice> Open(int ordinal, const MemoryOptions& options = {}) const {
    return GpuDevice::Open(*driver_, ordinal, options).value();
  }

  DeviceMemory Upload(const Ints& values) {
    DeviceMemory memory = device_->memory().Allocate(sizeof values).value();
    EXPECT_OK(stream_->Copy(&values, memory.get(), sizeof values));
    EXPECT_OK(stream_->Synchronize());
    return memory;
  }

  Ints Download(const DeviceMemory& memory) {
    Ints values = {};
    EXPECT_OK(stream_->Copy(memory.get(), &values, sizeof values));
    EXPECT_OK(stream_->Synchronize());
    return values;
  }

  void TearDown() override {
    stream_->Synchronize().IgnoreError();
    const std::string refusals = control_.take_refusals();
    if (!ignores_refusals_) EXPECT_EQ(refusals, "");
  }

  bool ignores_refusals_ = false;
  const TestDriver& control_ = TestDriver::Of(GetParam());
  const std::unique_ptr<driver::Driver> driver_ = Load();
  const std::unique_ptr<GpuDevice> device_ = Open(0);
  const std::unique_ptr<Stream> stream_ = device_->CreateStream().value();
  const std::string image_ = TestKernels(GetParam());
  const std::shared_ptr<const Kernel> add_ = device_->LoadKernel(image_, "Add").value();
  const DeviceMemory a_ = Upload({1, 2, 3, 4}), b_ = Upload({10, 20, 30, 40}), out_ = Upload({});
};

}  // namespace kiln
