// When each thunk ran, and on which thread, for a profiler's timeline.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "xla/runtime/artifact.pb.h"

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
bool IsTracing();
void AddToTrace(TraceSpan span);

}  // namespace kiln
