// Where one program's time and memory go.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/backends/backend.h"
#include "xla/profiler/limits.h"
#include "xla/profiler/timing.h"
#include "xla/profiler/work.h"

namespace kiln::profiler {

// A kernel, or a line of the user's program, over one run.
struct Row {
  std::string name;
  std::string operations, line;  // The kernel's main line, or the line itself.
  double calls = 0, seconds = 0;
  Work work;
  double least_seconds = 0;  // At the machine's limit. Zero if that is not known.

  double flops_per_second() const { return work.flops / seconds; }
  double bytes_per_second() const { return work.bytes / seconds; }
  double share_of_limit() const { return std::min(least_seconds / seconds, 1.0); }
};

struct Profile {
  struct Span {
    int kernel;
    int64_t thread, start, end;  // Nanoseconds from the start of the run.
  };

  std::string name, target;
  double seconds = 0;            // The median of runs with no tracing.
  std::optional<Limits> limits;  // Of the host.
  ProgramWork work;              // Its kernels' thunks are gone.
  std::vector<Row> kernels;      // As in `work`. One that never ran has no calls.
  std::vector<Row> lines;        // The slowest first.
  std::vector<Span> timeline;    // Of the last run.

  double kernel_seconds() const;
};

// Compiles the module, and times it for about `seconds`. `prepare` gives the loaded program its arguments.
absl::StatusOr<Profile> TakeProfile(Module& module, Options options, const Destination& destination,
                                    double seconds, absl::FunctionRef<absl::Status(RepeatedRun&)> prepare);

}  // namespace kiln::profiler
