// Runs variants of one program on the same arguments.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/literal.h"
#include "xla/runtime/artifact.h"
#include "xla/stream_executor/device.h"

namespace kiln::tuning {

class Bench {
 public:
  struct Outcome {
    std::vector<Literal> results;  // Of the first run.
    double seconds;                // Of the fastest.
  };

  static absl::StatusOr<Bench> Create(Device& device, std::vector<Literal> arguments);

  // Runs it a few times, and more until `seconds` have passed.
  absl::StatusOr<Outcome> Run(Artifact artifact, double seconds);

 private:
  Bench(Device& device, std::vector<Literal> arguments) : device_(device), arguments_(std::move(arguments)) {}

  absl::Status Upload(size_t argument);

  Device& device_;
  std::vector<Literal> arguments_;
  std::vector<DeviceMemory> memory_;
  std::unique_ptr<Stream> stream_;  // Last, since its work uses the memory.
};

// Whether the arrays differ by no more than rounding would explain.
bool Agree(const Literal& actual, const Literal& expected);

}  // namespace kiln::tuning
