// One processor with its memory: the host's cores together, or a GPU.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/memory_pool.h"
#include "xla/stream_executor/stream.h"

namespace kiln {

// Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string_view platform() const = 0;  // "host", "cuda" or "rocm".
  virtual MemoryPool& memory() = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
};

}  // namespace kiln
