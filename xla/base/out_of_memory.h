// Running out of memory is a RESOURCE_EXHAUSTED error like any other. Containers and literals throw
// std::bad_alloc, which becomes one before it can leave a thread or reach a caller in C.
#pragma once

#include <cstdint>
#include <new>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kiln {

std::string BytesText(int64_t bytes);  // "12 B", "1.50 GiB".

// Throws unless the size is small, or HasRoomFor it.
void RequireRoomFor(int64_t size);

absl::Status OutOfMemory(int64_t size);
absl::Status OutOfMemory(const std::bad_alloc& error);

// `body` returns an absl::Status or an absl::StatusOr.
template <typename Body>
auto CatchingOutOfMemory(Body&& body) -> decltype(body()) try {
  return body();
} catch (const std::bad_alloc& error) {
  return OutOfMemory(error);
}

// A ParallelFor for tasks that may fail or allocate. All run, and the error is that of the first by number.
absl::Status TryInParallel(int64_t count, absl::FunctionRef<absl::Status(int64_t)> task);

}  // namespace kiln
