// The structure of a program: its functions, the regions within them, and the values that those capture.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "xla/translate/scope.h"
#include "xla/translate/shardings.h"
#include "xla/translate/translation.h"
#include "xla/translate/vhlo/program.h"

namespace kiln {

class FunctionImporter {
 public:
  // `module` has its counts of devices.
  FunctionImporter(const vhlo::Program& program, const Module& module, ShardingImporter* shardings,
                   Budget* budget)
      : program_(program), module_(module), shardings_(*shardings), budget_(*budget) {}

  void Declare(const vhlo::Operation& function) {
    functions_[function.String("sym_name")].source = &function;
  }
  // Imports a declared function and those that it calls. An error names the operation and its source line.
  absl::StatusOr<std::shared_ptr<Computation>> Import(std::string_view name);

 private:
  struct Function {
    const vhlo::Operation* source = nullptr;
    bool is_started = false;
    std::shared_ptr<Computation> computation;  // Once a call has needed it.
    int height = 0;                            // Of its deepest nest of regions and calls.
  };

  absl::StatusOr<std::shared_ptr<Computation>> ImportFunction(std::string_view name);
  absl::StatusOr<std::shared_ptr<Computation>> ImportRegion(const vhlo::Region& region,
                                                            const vhlo::Variables& captures = {});
  absl::Status ImportBlock(Scope& scope, const vhlo::Region& region, Values& results);
  absl::Status ImportOperation(Scope& scope, const vhlo::Operation& operation);
  absl::Status Reach(int depth);

  absl::Status Prepare(Scope& scope, Translation& translation);
  absl::Status SetLocation(Scope& scope, const vhlo::Operation& operation);
  absl::StatusOr<ValueSpan> ValuesOf(Scope& scope, const vhlo::Variable* variable);
  absl::Status AppendValues(Scope& scope, const vhlo::Variables& variables, Values& values);
  absl::Status TakeTupleElement(Scope& scope, Translation& translation);

  absl::StatusOr<Values> Translate(Scope& scope, Translation& translation);
  absl::StatusOr<Values> TranslateControlFlow(Scope& scope, Translation& translation);
  absl::StatusOr<Values> TranslateGroup(Scope& scope, Translation& translation);
  absl::StatusOr<Values> TranslateCall(Translation& translation);
  absl::Status AddRegions(Translation& translation, const vhlo::Variables& captures = {});
  absl::Status AddCallee(Translation& translation, std::string_view name);

  bool has_partitions() const { return module_.partition_count > 1; }

  const vhlo::Program& program_;
  const Module& module_;
  ShardingImporter& shardings_;
  Budget& budget_;
  absl::flat_hash_map<std::string_view, Function> functions_;
  absl::flat_hash_map<uint64_t, Location> locations_;
  int depth_ = 0, deepest_ = 0, manual_depth_ = 0;
  // For errors. JAX's library functions have no lines of their own, so the last one seen is their caller's.
  std::string_view last_operation_ = "func";
  Location last_location_;
};

}  // namespace kiln
