// What all targets of the kernel IR share: thunks, listings, dumps, and parallel, cached code generation.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "xla/backends/backend.h"
#include "xla/backends/thunk_builder.h"
#include "xla/codegen/target.h"
#include "xla/kernel/program.h"
#include "xla/passes/dumper.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace kiln {

class KernelCompilation : public Compilation, private ThunkDialect {
 public:
  explicit KernelCompilation(const Options& options) : options_(options) {}

  absl::Status Plan(Module& module);
  absl::StatusOr<std::string> List(Listing listing) final;
  // The artifact has one object for each function, in their order.
  absl::StatusOr<Artifact> Finish() && final;

  const Program& program() const { return program_; }  // Its steps and the thunks are in the same order.

 protected:
  // The target's pipeline, which sets `target_` and `program_`.
  virtual absl::Status Schedule(Module& module) = 0;
  // May add nodes to the program's graph. Calls never overlap.
  virtual void Emit(const Function& function, llvm::Module& module) = 0;
  // Calls may overlap.
  virtual absl::StatusOr<std::string> MakeObject(llvm::Module& module) const;
  // With `target_`, this must determine the function's object.
  virtual std::string KeyOf(const Function& function) const { return function.text; }

  const Options& options_;
  Dumper dumper_;
  Target target_;
  Program program_;
  proto::Program description_;

 private:
  absl::StatusOr<std::string> ObjectOf(const Function& function, std::optional<llvm::LLVMContext>& context);
  absl::Status Dump();

  std::vector<Function> functions_;
  std::mutex graph_mutex_;
};

}  // namespace kiln
