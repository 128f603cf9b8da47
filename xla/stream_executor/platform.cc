#include "xla/stream_executor/platform.h"

#include "xla/base/status.h"

namespace kiln {

absl::Status MemoryOptions::SetAllocator(std::string_view kind) {
  const bool names_pool = kind == "default" || kind == "bfc" || kind == "cuda_async" || kind == "vmm";
  KILN_REQUIRE(names_pool || kind == "platform", "Unknown allocator '", kind,
               "'. The choices are default, bfc, cuda_async, vmm and platform.");
  is_pooled = names_pool;
  return absl::OkStatus();
}

}  // namespace kiln
