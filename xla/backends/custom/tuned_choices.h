// The one place where the compiler makes a choice that `kiln tune` can measure.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "xla/base/options.h"
#include "xla/hlo/attributes.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/custom/tuning_table.h"

namespace kiln {

struct TuningProblem {
  TuningKey key;
  std::vector<Tunable> tunables;
  // A custom call, which can be timed on its own. Other choices show only in the time of the whole program.
  std::optional<CustomCall> call;
  std::vector<Shape> operands, results;
};

// For one compile.
class TunedChoices {
 public:
  TunedChoices(const Options& options, std::string_view target) : options_(options), target_(target) {}

  // A value for each tunable: the table's, or the default. Fills in the key's device.
  TuningChoice Choose(TuningProblem problem);
  const absl::Status& status() const { return status_; }  // Of reading the table.

 private:
  const Options& options_;
  const std::string target_;
  std::optional<TuningTable> table_;  // Read only if the program has something to tune.
  absl::Status status_;
};

// While it lives, this thread's compiles use its table in place of the user's, and list their problems here.
class TuningTrial {
 public:
  explicit TuningTrial(TuningTable table = {});
  ~TuningTrial();
  TuningTrial(const TuningTrial&) = delete;
  TuningTrial& operator=(const TuningTrial&) = delete;

  const std::vector<TuningProblem>& problems() const { return problems_; }  // Each key once.

 private:
  friend class TunedChoices;

  TuningTable table_;
  std::vector<TuningProblem> problems_;
  TuningTrial* const outer_;
};

}  // namespace kiln
