#include "xla/client/compiler.h"

#include <utility>

#include "xla/base/status.h"
#include "xla/client/program.h"
#include "xla/hlo/text.h"
#include "xla/translate/import.h"

namespace kiln::client {

absl::StatusOr<Module> ReadProgram(std::string_view source, std::string_view file_name) {
  return IsMlirBytecode(source) ? ImportStableHlo(source) : ParseModule(source, file_name);
}

absl::StatusOr<Artifact> Compile(std::string_view source, const Options& options,
                                 const Destination& destination) {
  KILN_ASSIGN_OR_RETURN(Module module, ReadProgram(source));
  KILN_ASSIGN_OR_RETURN(Artifact artifact, CompileModule(module, options, destination));
  artifact.source = source;
  return artifact;
}

absl::StatusOr<std::string> OptimizedText(std::string_view source, const Options& options,
                                          const Destination& destination) {
  KILN_ASSIGN_OR_RETURN(Module module, ReadProgram(source));
  KILN_RETURN_IF_ERROR(ListModule(module, options, Listing::kKernels, destination).status());
  return ToText(module);
}

absl::StatusOr<std::vector<Literal>> CompileAndRun(std::string_view source,
                                                   absl::Span<const Literal> arguments,
                                                   const Options& options, const Destination& destination) {
  KILN_ASSIGN_OR_RETURN(Artifact artifact, Compile(source, options, destination));
  return Run(std::move(artifact), arguments);
}

}  // namespace kiln::client
