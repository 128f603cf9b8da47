// The autotuner. It finds a program's problems by compiling it, and then for each candidate compiles, runs,
// checks and times a program that has that problem.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/backends/backend.h"
#include "xla/backends/custom/tuned_choices.h"

namespace kiln::tuning {

struct Settings {
  std::function<absl::StatusOr<Module>()> program;  // A fresh copy, since compiling changes it.
  Options options;
  std::string target;
  std::string table_path;
  double seconds;       // Of timing, for each candidate.
  bool measures_again;  // What the table already has.
  // For the whole program, or else for one custom call.
  std::function<absl::StatusOr<std::vector<Literal>>(absl::Span<const Shape> parameters, bool is_whole)>
      arguments;
  std::function<void(int64_t done, int64_t total, const TuningKey& current)> on_progress;
};

struct Report {
  TuningKey key;
  TuningTable::Measurement best;
  double default_seconds;
  int64_t measured = 0;               // Candidates, in this run.
  std::vector<std::string> failures;  // Of those, each with its cause.
};

// Adds each measurement to the table as soon as it is made.
absl::StatusOr<std::vector<Report>> Tune(const Settings& settings);

}  // namespace kiln::tuning
