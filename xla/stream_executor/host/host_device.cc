#include "xla/stream_executor/host/host_device.h"

#include <unistd.h>

#include "absl/base/no_destructor.h"
#include "xla/stream_executor/host/host_memory.h"
#include "xla/stream_executor/host/host_stream.h"

namespace kiln {
namespace {

int64_t RetentionLimit() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8; }

class Host final : public Device {
 public:
  std::string_view platform() const override { return "host"; }
  MemoryPool& memory() override { return memory_; }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override { return MakeHostStream(); }

 private:
  MemoryPool memory_{std::make_unique<HostMemory>(), RetentionLimit()};
};

}  // namespace

Device& HostDevice() {
  static absl::NoDestructor<Host> host;
  return *host;
}

}  // namespace kiln
