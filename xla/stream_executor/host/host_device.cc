#include "xla/stream_executor/host/host_device.h"

#include "absl/base/no_destructor.h"
#include "xla/base/available_memory.h"
#include "xla/base/status.h"
#include "xla/stream_executor/host/host_memory.h"
#include "xla/stream_executor/host/host_stream.h"
#include "xla/stream_executor/size_class_pool.h"

namespace kiln {
namespace {

class Host final : public Device, public Platform {
 public:
  static Host& Get() {
    static absl::NoDestructor<Host> host;
    return *host;
  }

  std::string_view platform() const override { return "host"; }
  const DeviceDescription& description() const override { return description_; }
  MemoryPool& memory(MemorySpace) override { return memory_; }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream(StreamPriority) override { return MakeHostStream(); }

  int device_count() const override { return 1; }
  absl::StatusOr<Device*> GetDevice(int ordinal, const MemoryOptions&) override {
    KILN_REQUIRE(ordinal == 0, "The host has no device ", ordinal);
    return this;
  }

 private:
  const DeviceDescription description_{.name = "cpu", .memory_bytes = MemoryLimit()};
  SizeClassPool memory_{std::make_unique<HostMemory>(), description_.memory_bytes / 8};
};

}  // namespace

Device& HostDevice() { return Host::Get(); }
Platform& HostPlatform() { return Host::Get(); }

}  // namespace kiln
