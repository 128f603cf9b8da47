// The choices that the autotuner measured, which later compiles use. docs/custom-kernels.md has the format.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

struct TuningKey {
  std::string device;   // The CPU's model, or a GPU target such as "sm_90a".
  std::string kernel;   // A custom kernel's name.
  std::string problem;  // As in KernelTraits.
  auto operator<=>(const TuningKey&) const = default;
};

using TuningChoice = std::map<std::string, int64_t>;  // Values by the names of tunables.

// Keeps every measurement, not only the best, so that an interrupted sweep can go on.
class TuningTable {
 public:
  struct Measurement {
    TuningChoice choice;
    double seconds;  // Infinite for a choice that failed or gave a wrong result.
  };

  // Errors name `path` and the line.
  static absl::StatusOr<TuningTable> Parse(std::string_view text, std::string_view path);
  std::string ToText() const;

  // Replaces an earlier measurement of the same choice.
  void Record(const TuningKey& key, const Measurement& measurement);
  const Measurement* Find(const TuningKey& key, const TuningChoice& choice) const;  // Null if unmeasured.
  const Measurement* Best(const TuningKey& key) const;                              // Null if none works.
  bool empty() const { return rows_.empty(); }

 private:
  std::map<TuningKey, std::vector<Measurement>> rows_;  // Fastest first.
};

// Where the table is, given the value of --xla_tuning_table: there, or if that is empty, in the user's cache
// folder. Empty if the flag is "none" or the user has no such folder.
std::string TuningTablePath(std::string_view flag);
// Its text, given the same. A missing file is an error only if the flag names it.
absl::StatusOr<std::string> ReadTuningText(std::string_view flag);
absl::StatusOr<TuningTable> LoadTuningTable(std::string_view flag);

// TuningKey::device for a compile's target.
std::string TuningDevice(std::string_view target);

std::string ToText(const TuningChoice& choice);  // "a=1 b=2"

}  // namespace kiln
