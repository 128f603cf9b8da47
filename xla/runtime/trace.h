// When each thunk ran, and on which thread, for a profiler's timeline.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

struct TraceSpan {
  std::shared_ptr<const std::string> name;  // The same object for every run of one thunk.
  int64_t thread;                           // The operating system's number for it.
  int64_t start, end;                       // In nanoseconds since the Unix epoch.
  const proto::Thunk* thunk;                // Valid only as long as its executable.
  int gpu = -1;                             // The ordinal of the GPU that did the work, in place of a thread.
};

// The process has one trace at a time. It keeps its first few million spans.
void StartTrace();
std::vector<TraceSpan> StopTrace();

// A thunk that runs `thunk`, and adds a span to the trace if there is one.
std::unique_ptr<Thunk> Traced(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                              std::string_view program_name);

}  // namespace kiln
