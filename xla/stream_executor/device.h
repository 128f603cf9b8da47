// One processor with its memory: the host's cores together, or a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/memory_pool.h"
#include "xla/stream_executor/stream.h"

namespace kiln {

class CommandBuffer;
struct LoopSignal;

struct DeviceDescription {
  std::string name;  // "NVIDIA H100 80GB HBM3".
  // What to compile for: "sm_90a", "gfx942", "emulator" or "emulator64". Empty for a CPU.
  std::string target;
  int ordinal = 0;  // Within its platform.
  int64_t memory_bytes = 0;

  // Of a GPU.
  int driver_version = 0;  // As its vendor numbers them: 13000 for CUDA 13.0.
  int compute_major = 0, compute_minor = 0;
  int warp_size = 0;
  int multiprocessors = 0;
  int max_threads_per_multiprocessor = 0;
  int max_threads_per_block = 0;
  int max_shared_bytes_per_block = 0;  // Static and dynamic together.
  int max_blocks = 0;                  // Along the first axis.
  int l2_cache_bytes = 0;
  bool has_clusters = false;
};

// On the host they are all one.
enum class MemorySpace {
  kDevice,
  kPinned,      // Host memory that every device of the platform can copy without blocking.
  kUnified,     // Moves between the host and devices on demand.
  kCollective,  // Device memory apart from the rest, for collective libraries to register.
};

enum class StreamPriority { kNormal, kHigh };

// Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string_view platform() const = 0;  // "host", "cuda", "rocm" or "emulator".
  virtual const DeviceDescription& description() const = 0;
  bool is_host() const { return description().target.empty(); }

  // A block may be dropped only once all work that uses it is done. See also Stream::ordered_memory.
  virtual MemoryPool& memory(MemorySpace space = MemorySpace::kDevice) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream(
      StreamPriority priority = StreamPriority::kNormal) = 0;

  // Makes this the calling thread's device, as a vendor's library needs. Kiln's own calls do so themselves.
  virtual absl::Status MakeCurrent() const { return absl::OkStatus(); }

  // `image` is PTX, a cubin, a fatbin, an hsaco or an object for the emulator. Equal images share a module,
  // which is unloaded with its last kernel.
  virtual absl::StatusOr<std::shared_ptr<const Kernel>> LoadKernel(std::string_view image,
                                                                   std::string_view name);
  virtual absl::StatusOr<std::unique_ptr<CommandBuffer>> CreateCommandBuffer();
  virtual LoopSignal* loop_signal() const { return nullptr; }  // Every GPU has one.

  // Lets this device's kernels and copies reach the memory of `peer` directly, and says whether they can.
  // Copies work either way. May be repeated.
  virtual absl::StatusOr<bool> EnablePeerAccess(Device& peer) { return &peer == this; }
};

}  // namespace kiln
