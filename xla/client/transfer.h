// Copies to and from a GPU's memory. Ordinary host memory passes through pinned memory, a chunk at a time, so
// that the GPU moves one chunk while the host copies another.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/client/completion.h"
#include "xla/client/device.h"

namespace kiln::client {

// Calls `fill` for each chunk and its offset in `to`, and returns before the last have arrived.
absl::StatusOr<Progress> Upload(Device& device, const std::shared_ptr<void>& to, int64_t size,
                                absl::FunctionRef<void(absl::Span<uint8_t>, int64_t)> fill);

// These never wait. They finish `done` once they have let go of the memory.
void Download(Device& device, std::shared_ptr<void> from, void* to, int64_t size, const Completion& done);
void CopyOnStream(Stream& stream, std::shared_ptr<void> from, std::shared_ptr<void> to, int64_t size,
                  const Completion& done);

}  // namespace kiln::client
