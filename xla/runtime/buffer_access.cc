#include "xla/runtime/buffer_access.h"

#include <algorithm>
#include <cstring>

#include "xla/base/status.h"
#include "xla/runtime/builtin/steps.h"
#include "xla/stream_executor/command_buffer.h"
#include "xla/stream_executor/device.h"

namespace kiln {

absl::Status CopyBuffer(const void* from, void* to, int64_t size, RunState& run) {
  if (run.stream == nullptr) {
    CopyBytes(from, to, size);
    return absl::OkStatus();
  }
  if (from == to || size == 0) return absl::OkStatus();
  const auto copy = [=](Stream& stream) { return stream.Copy(from, to, size); };
  if (run.commands == nullptr) return copy(*run.stream);
  return run.commands->AddCaptured(nullptr, {const_cast<void*>(from), to, reinterpret_cast<void*>(size)},
                                   copy);
}

absl::Status ExchangeBuffers(void* first, void* second, int64_t size, RunState& run) {
  char* const left = static_cast<char*>(first);
  char* const right = static_cast<char*>(second);
  if (run.stream == nullptr) {
    std::swap_ranges(left, left + size, right);
    return absl::OkStatus();
  }
  for (int64_t offset = 0; offset < size; offset += kLargestSpareSize) {
    const int64_t part = std::min(kLargestSpareSize, size - offset);
    KILN_RETURN_IF_ERROR(CopyBuffer(left + offset, run.spare, part, run));
    KILN_RETURN_IF_ERROR(CopyBuffer(right + offset, left + offset, part, run));
    KILN_RETURN_IF_ERROR(CopyBuffer(run.spare, right + offset, part, run));
  }
  return absl::OkStatus();
}

absl::Status ReadBuffer(const void* from, void* to, int64_t size, RunState& run) {
  if (run.stream == nullptr) {
    std::memcpy(to, from, size);
    return absl::OkStatus();
  }
  KILN_ASSIGN_OR_RETURN(const DeviceMemory pinned, run.device->memory(MemorySpace::kPinned).Allocate(size));
  KILN_RETURN_IF_ERROR(run.stream->Copy(from, pinned.get(), size));
  KILN_RETURN_IF_ERROR(run.stream->Synchronize());
  std::memcpy(to, pinned.get(), size);
  return absl::OkStatus();
}

}  // namespace kiln
