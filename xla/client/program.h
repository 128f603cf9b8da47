// Running a compiled program on buffers.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/literal.h"
#include "xla/client/buffer.h"
#include "xla/client/completion.h"
#include "xla/client/device.h"
#include "xla/runtime/artifact.h"
#include "xla/runtime/collectives/cluster.h"
#include "xla/runtime/executable.h"
#include "xla/runtime/run_context.h"

namespace kiln {
class Team;
}  // namespace kiln

namespace kiln::client {

struct Frame;

// One of the devices that run a program.
struct Seat {
  int process = 0;
  Device* device = nullptr;  // Null if it is another process's.
  int id = 0;                // Among the devices of all processes.
};

struct ExecuteOptions {
  absl::Span<const int64_t> kept_arguments;  // Not donated, even if the program can take them over.
  bool may_be_asynchronous = true;
  // As in RunContext. A program that uses `call_host` runs on the caller's thread.
  std::vector<std::pair<int64_t, void*>> user_data;
  std::function<absl::Status(const HostCall&)> call_host;
};

struct Execution {
  std::vector<std::unique_ptr<Buffer>> results;  // Device by device.
  Completion done;                               // For all of them, since they fail together.
};

// Thread-safe.
class Program : public std::enable_shared_from_this<Program> {
 public:
  static absl::StatusOr<std::shared_ptr<Program>> Load(Artifact artifact);  // For any one CPU device.
  // `seats` are in order of device number. `cluster` may be null if all are this process's.
  static absl::StatusOr<std::shared_ptr<Program>> Load(Artifact artifact, absl::Span<const Seat> seats,
                                                       std::shared_ptr<Cluster> cluster = nullptr);

  const Artifact& artifact() const { return loads_.empty() ? unloaded_ : loads_[0].executable->artifact(); }
  // Of one device.
  const std::vector<Shape>& parameters() const { return parameters_; }
  const std::vector<Shape>& results() const { return results_; }

  // Runs a short program at once, and queues a long one; then its errors reach the results' completions. To
  // run on a GPU is only to enqueue the work there. A donated argument is deleted, unless something else
  // holds it. `devices` are this process's, in order of device number, and `arguments` go device by device.
  //
  // If Ctrl-C cancels the call, its results fail instead, so that the host raises its own exception.
  absl::StatusOr<Execution> Execute(absl::Span<Device* const> devices, absl::Span<Buffer* const> arguments,
                                    const ExecuteOptions& options = {});
  absl::StatusOr<Execution> Execute(Device& device, absl::Span<Buffer* const> arguments,
                                    const ExecuteOptions& options = {}) {
    Device* const devices[] = {&device};
    return Execute(devices, arguments, options);
  }

 private:
  // The program on one of this process's devices.
  struct Loaded {
    int device_number;
    const kiln::Device* processor;
    std::shared_ptr<const Executable> executable;  // CPU devices share one.
  };

  static constexpr int64_t kNeverRun = INT64_MAX;
  enum class Dispatch : uint8_t { kInline, kQueued, kInterrupted };

  Program() = default;

  absl::Status DescribeInterface(const proto::Program& program);
  absl::Status CheckArguments(absl::Span<Device* const> devices, absl::Span<Buffer* const> arguments) const;
  // Fills in the frame, and says how to run it.
  absl::StatusOr<Dispatch> Prepare(Frame& frame, absl::Span<Buffer* const> arguments,
                                   const ExecuteOptions& options) const;
  absl::StatusOr<Completion> Enqueue(Frame frame, const Completion& gpu_done, const ExecuteOptions& options);
  int64_t LongestQueue(const Device& device) const;
  absl::Status RunInline(Frame& frame, const ExecuteOptions& options);
  // Runs on a CPU, and enqueues on a GPU.
  absl::Status Issue(Frame& frame, absl::Span<RunContext> contexts);
  absl::Status RunExecutables(const Frame& frame, absl::Span<RunContext> contexts) const;
  Execution Deliver(Frame& frame, const Progress& progress, bool was_interrupted) const;
  absl::Status Withdraw(absl::Status cause) const;  // From a run that other processes may be waiting for.

  std::vector<Loaded> loads_;
  Artifact unloaded_;           // Of a program that only other processes run.
  std::shared_ptr<Team> team_;  // Null for one device.
  bool spans_processes_ = false;
  std::vector<Shape> parameters_, results_;
  std::vector<Place> result_places_;
  int64_t fresh_bytes_ = 0;  // Of the results that take over no argument.
  std::atomic<int64_t> last_nanoseconds_ = kNeverRun;
};

// Loads the artifact on the first device of its target's kind, runs it once and waits for it.
absl::StatusOr<std::vector<Literal>> Run(Artifact artifact, absl::Span<const Literal> arguments);

}  // namespace kiln::client
