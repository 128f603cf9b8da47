// What the caller lends to one run of a program.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "xla/base/shape.h"

namespace kiln {

class Stream;

// An operand or result of a call to the host. A token has no data.
struct HostArray {
  const Shape* shape;
  void* data;
};

struct HostCall {
  int64_t index;  // Which of the program's callbacks.
  // The callback fills `results` itself (JAX's buffer_callback) rather than returning arrays.
  bool writes_in_place;
  absl::Span<const HostArray> operands;
  absl::Span<const HostArray> results;
};

struct RunContext {
  // Any thread may raise this above 0, as Ctrl-C does. Loops then end early, and the run returns CANCELLED.
  mutable std::atomic<int32_t> cancelled = 0;
  // What FFI handlers may ask for: a registered type's id, and a value that the caller owns.
  std::vector<std::pair<int64_t, void*>> user_data;
  // Runs a Python callback: on the thread that called Run, in that thread's own floating-point state. For a
  // GPU it gets pinned copies of the arrays, once the stream has done all earlier work.
  std::function<absl::Status(const HostCall&)> call_host;
  int32_t device_ordinal = 0;
  int32_t device_number = 0;  // In a program for several devices: replica * partition_count + partition.
  Stream* stream = nullptr;   // Where a GPU program's work goes.
};

}  // namespace kiln
