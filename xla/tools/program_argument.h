// The PROGRAM of a command line, in any of its forms, and the target that it is meant for.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"
#include "xla/runtime/artifact.h"
#include "xla/tools/command.h"

namespace kiln::tools {

class ProgramArgument {
 public:
  // PROGRAM and --target, followed by a command's own parameters.
  std::vector<Parameter> Parameters(std::vector<Parameter> others = {});

  const std::string& target() const { return target_; }

  // Use one of these, once: the program may come from a pipe.
  absl::StatusOr<Module> ReadModule(const Context& context) const;
  // Also registers the LAPACK routines that it calls, so that it is ready to load.
  absl::StatusOr<Artifact> Compile(const Context& context) const;

 private:
  std::string path_, target_ = "host";
};

}  // namespace kiln::tools
