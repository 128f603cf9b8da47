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
#include "xla/runtime/executable.h"
#include "xla/runtime/run_context.h"

namespace kiln::client {

struct ExecuteOptions {
  absl::Span<const int64_t> kept_arguments;  // Not donated, even if the program can take them over.
  bool may_be_asynchronous = true;
  // As in RunContext. A program that uses `call_host` runs on the caller's thread.
  std::vector<std::pair<int64_t, void*>> user_data;
  std::function<absl::Status(const HostCall&)> call_host;
};

struct Execution {
  std::vector<std::unique_ptr<Buffer>> results;
  Completion done;
};

// Thread-safe.
class Program : public std::enable_shared_from_this<Program> {
 public:
  static absl::StatusOr<std::shared_ptr<Program>> Load(Artifact artifact);

  const Artifact& artifact() const { return executable_->artifact(); }
  const std::vector<Shape>& parameters() const { return parameters_; }
  const std::vector<Shape>& results() const { return results_; }

  // Runs a short program at once, and queues a long one on the device's stream; then its errors reach the
  // results' completions. A donated argument is deleted, unless something else holds it.
  absl::StatusOr<Execution> Execute(Device& device, absl::Span<Buffer* const> arguments,
                                    const ExecuteOptions& options = {});

 private:
  struct Frame;
  explicit Program(std::unique_ptr<Executable> executable);

  absl::Status CheckArguments(const Device& device, absl::Span<Buffer* const> arguments) const;
  bool IsShort() const;
  absl::Status Run(const Frame& frame, RunContext& context);

  const std::unique_ptr<Executable> executable_;
  std::vector<Shape> parameters_, results_;
  std::atomic<int64_t> last_nanoseconds_ = INT64_MAX;
};

// Loads the artifact, runs it once and waits for it.
absl::StatusOr<std::vector<Literal>> Run(Artifact artifact, absl::Span<const Literal> arguments);

}  // namespace kiln::client
