#include "xla/tools/program_argument.h"

#include "absl/strings/match.h"
#include "xla/backends/backend.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/hlo/rewrite.h"

namespace kiln::tools {
namespace {

// MLIR text, or bytecode that was not made by StableHLO's serializer, which names itself in the header.
bool NeedsSerializing(std::string_view source) {
  if (source.starts_with("ML\xEFR")) return !absl::StrContains(source.substr(0, 32), "StableHLO");
  return absl::StrContains(source, "func.func") && !absl::StrContains(source, "HloModule");
}

bool CallsLapack(const Module& module) {
  bool found = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      const auto* call = std::get_if<CustomCall>(&instruction->attributes);
      found |= call != nullptr && call->target.starts_with("lapack_");
    }
  });
  return found;
}

}  // namespace

std::vector<Parameter> ProgramArgument::Parameters(std::vector<Parameter> others) {
  others.insert(others.begin(), {{"PROGRAM", &path_,
                                  "HLO text, or StableHLO bytecode or text; - is standard input", "", true},
                                 {"--target", &target_, "What to compile for", "TARGET"}});
  return others;
}

absl::StatusOr<Module> ProgramArgument::ReadModule(const Context& context) const {
  const bool is_piped = path_ == "-";
  const std::string name = is_piped ? "<stdin>" : path_;
  KILN_ASSIGN_OR_RETURN(std::string source, ReadFile(is_piped ? "/dev/stdin" : path_));
  if (NeedsSerializing(source)) {
    absl::StatusOr<std::vector<std::string>> bytecode = context.call_python("_sources.serialize", {source});
    KILN_REQUIRE(bytecode.ok(), name, ": ", bytecode.status().message());
    source = std::move(bytecode->front());
  }
  return client::ReadProgram(source, name);
}

absl::StatusOr<Artifact> ProgramArgument::Compile(const Context& context) const {
  KILN_ASSIGN_OR_RETURN(Module module, ReadModule(context));
  KILN_ASSIGN_OR_RETURN(Artifact artifact, CompileModule(module, context.options, {target_}));
  // Loading it takes a while, and the passes replace many of its calls.
  if (CallsLapack(module)) KILN_RETURN_IF_ERROR(context.call_python("_sources.load_lapack", {}).status());
  return artifact;
}

}  // namespace kiln::tools
