// Compares a way of running programs with the reference evaluator.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/testing/random_program.h"
#include "xla/testing/shrinking.h"

namespace kiln {

// May change the module.
using Runner = absl::FunctionRef<absl::StatusOr<Literals>(Module&, LiteralSpan arguments)>;

// The evaluator's results for a program, which must outlive it.
class Reference {
 public:
  explicit Reference(const TestProgram& program);

  const Literals& results() const { return results_; }

  // Describes the first error or wrong element. Results must have the evaluator's bits, except that all NaNs
  // are alike, and that what depends on an operation which is not correctly rounded has a tolerance.
  std::optional<std::string> FindDifference(Runner run) const;

 private:
  const TestProgram& program_;
  Literals results_;
  std::vector<double> tolerances_;
};

inline std::optional<std::string> FindDifference(const TestProgram& program, Runner run) {
  return Reference(program).FindDifference(run);
}

// The fault, the HLO text and the first elements of the arguments.
std::string Report(const TestProgram& program, std::string_view fault);

// If `check` finds fault with the program, shrinks it and reports what is left.
std::optional<std::string> CheckAndShrink(TestProgram program, Check check);

}  // namespace kiln
