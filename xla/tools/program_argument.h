// The PROGRAM of a command line, in any of its forms, and the targets that it is meant for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "xla/hlo/ir.h"
#include "xla/runtime/artifact.h"
#include "xla/runtime/format/bundle.h"
#include "xla/tools/command.h"

namespace kiln::tools {

// The names in any number of --target options, each of which may list several.
std::vector<std::string> SplitTargets(const std::vector<std::string>& words);

// Has Python register the routines that the module calls, which takes a while.
absl::Status LoadLibrariesFor(const Module& module, const Context& context);

class ProgramArgument {
 public:
  struct Source {
    absl::Cord bytes;  // HLO text or StableHLO's portable bytecode.
    std::string file_name;
    Options options;                         // The context's, over any that an artifact embeds.
    std::optional<format::Signature> names;  // Of an artifact or a jax.export.

    absl::StatusOr<Module> Parse() const;
  };

  // PROGRAM, --target, --dimension and --kernels, followed by a command's own parameters.
  std::vector<Parameter> Parameters(std::vector<Parameter> others = {});

  std::vector<std::string> targets() const;  // At least one.
  std::string target() const { return targets().front(); }
  absl::Status RequireOneTarget() const;
  absl::Status RequireOtherFile(const std::string& output) const;  // Than the program's own.

  absl::StatusOr<Source> ReadSource(const Context& context, std::string_view target) const;
  // These two are for one target.
  absl::StatusOr<Module> ReadModule(const Context& context) const;
  // Of an artifact, takes the code that suits this machine. Afterwards the result is ready to load.
  absl::StatusOr<Artifact> Compile(const Context& context) const;

 private:
  std::string file_name() const { return path_ == "-" ? "<stdin>" : path_; }
  absl::StatusOr<SharedBytes> Contents() const;
  absl::StatusOr<absl::Cord> Serialize(const Context& context, std::string_view mlir) const;
  absl::StatusOr<Source> ReadExport(const Context& context, std::string_view bytes,
                                    std::string_view target) const;

  std::string path_;
  std::vector<std::string> targets_, dimensions_, kernel_libraries_;
  mutable std::optional<SharedBytes> contents_;  // A pipe can be read only once.
};

}  // namespace kiln::tools
