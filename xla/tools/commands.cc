#include "xla/tools/commands.h"

#include <algorithm>
#include <cstdio>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/backends/backend.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/client/program.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text.h"
#include "xla/hlo/text/literals.h"
#include "xla/passes/pipeline.h"
#include "xla/tools/arguments.h"
#include "xla/tools/array_files.h"

namespace kiln::tools {
namespace {

absl::StatusOr<std::string> Ask(auto service, auto... request) {
  const char* reply = nullptr;
  size_t size = 0;
  const bool succeeded = service(request..., &reply, &size);
  KILN_REQUIRE(succeeded, std::string_view(reply, size));
  return std::string(reply, size);
}

absl::StatusOr<Options> OptionsOf(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(Options options, Options::FromEnvironment());
  for (std::string_view flag : arguments.flags) {
    // The shell has already taken off any quotes, and the value may hold spaces.
    const size_t equals = flag.find('=');
    KILN_RETURN_IF_ERROR(equals == flag.npos
                             ? options.SetAll(flag)
                             : options.Set(flag.substr(2, equals - 2), flag.substr(equals + 1)));
  }
  return options;
}

// MLIR text, or bytecode that was not made by StableHLO's serializer, which names itself in the header.
bool NeedsSerializing(std::string_view source) {
  if (source.starts_with("ML\xEFR")) return !absl::StrContains(source.substr(0, 32), "StableHLO");
  return absl::StrContains(source, "func.func") && !absl::StrContains(source, "HloModule");
}

absl::StatusOr<Module> Load(const std::string& path, const KilnPythonServices& services) {
  const bool is_piped = path == "-";
  const std::string name = is_piped ? "<stdin>" : path;
  KILN_ASSIGN_OR_RETURN(std::string source, ReadFile(is_piped ? "/dev/stdin" : path));
  if (NeedsSerializing(source)) {
    absl::StatusOr<std::string> bytecode = Ask(services.serialize, source.data(), source.size());
    KILN_REQUIRE(bytecode.ok(), name, ": ", bytecode.status().message());
    source = *std::move(bytecode);
  }
  return client::ReadProgram(source, name);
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

// A small array in full, and the first elements of a large one.
std::string Preview(const Literal& literal) {
  constexpr int64_t kMostInFull = 64, kHeadCount = 8;
  const Shape& shape = literal.shape();
  if (shape.byte_size() == 0) return shape.ToString();
  if (shape.element_count() <= kMostInFull) return absl::StrCat(shape, " ", text::LiteralText(literal));
  const Shape head{shape.type, {kHeadCount}};
  std::string values = text::LiteralText(Literal(head, literal.bytes().first(head.byte_size())));
  return absl::StrCat(shape, " ", values.insert(values.size() - 1, ", ..."));
}

absl::StatusOr<std::string> Run(const Arguments& arguments, Module& module, const Options& options,
                                const KilnPythonServices& services) {
  const Shapes parameters = module.entry->ParameterShapes();
  KILN_ASSIGN_OR_RETURN(const std::vector<Literal> inputs, arguments.inputs.empty()
                                                               ? RandomArguments(parameters, arguments.seed)
                                                               : ReadArguments(arguments.inputs, parameters));
  KILN_ASSIGN_OR_RETURN(Artifact artifact, CompileModule(module, options));
  // Loading it takes a while, and the passes replace many of its calls.
  if (CallsLapack(module)) KILN_RETURN_IF_ERROR(Ask(services.load_lapack).status());
  KILN_ASSIGN_OR_RETURN(const std::vector<Literal> results, client::Run(std::move(artifact), inputs));
  std::string text;
  if (!arguments.output.empty()) {
    KILN_RETURN_IF_ERROR(WriteResults(arguments.output, results));
  } else {
    for (const Literal& result : results) absl::StrAppend(&text, Preview(result), "\n");
  }
  return text;
}

absl::StatusOr<std::string> RunPasses(const Arguments& arguments, Module& module, const Options& options) {
  if (arguments.passes) {
    KILN_ASSIGN_OR_RETURN(const std::vector<Pass> passes, PassesNamed(*arguments.passes));
    KILN_ASSIGN_OR_RETURN(const Dumper dumper, Dumper::Create(options, module.name));
    KILN_RETURN_IF_ERROR(RunPipeline(passes, module, options, dumper));
  } else {
    KILN_RETURN_IF_ERROR(Optimize(module, options));
  }
  return ToText(module);
}

absl::StatusOr<std::string> Emit(std::string_view stage, Module& module, const Options& options) {
  const Listing listing = stage == "thunks" ? Listing::kThunks
                          : stage == "llvm" ? Listing::kLlvm
                          : stage == "asm"  ? Listing::kAssembly
                                            : Listing::kKernels;
  KILN_ASSIGN_OR_RETURN(std::string text, ListModule(module, options, listing));
  return stage == "hlo" ? ToText(module) : text;
}

std::string FlagsText() {
  std::string active, inert;
  for (const FlagDescription& flag : ListFlags()) {
    const std::string fallback =
        flag.default_value.empty() ? "" : absl::StrCat(" (default ", flag.default_value, ")");
    absl::StrAppendFormat(flag.has_effect ? &active : &inert, "--%s=<%s>%s\n    %s\n", flag.name, flag.type,
                          fallback, flag.help);
  }
  return absl::StrCat(active, "\nAccepted, with no effect:\n\n", inert);
}

// Returns what to print.
absl::StatusOr<std::string> Execute(const Arguments& arguments, const KilnPythonServices& services) {
  if (arguments.command == Arguments::Command::kFlags) return FlagsText();
  KILN_ASSIGN_OR_RETURN(const Options options, OptionsOf(arguments));
  KILN_ASSIGN_OR_RETURN(Module module, Load(arguments.program, services));
  if (arguments.command == Arguments::Command::kOpt) return RunPasses(arguments, module, options);
  if (arguments.command == Arguments::Command::kCompile) {
    return Emit(arguments.emit, module, options);
  }
  return Run(arguments, module, options, services);
}

absl::Status ExecuteAndPrint(const Arguments& arguments, const KilnPythonServices& services) try {
  KILN_ASSIGN_OR_RETURN(const std::string text, Execute(arguments, services));
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, "cannot write to standard output");
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

}  // namespace
}  // namespace kiln::tools

int KilnPythonMain(const char* const* words, size_t count, const KilnPythonServices* services) {
  using kiln::tools::Arguments;
  const std::variant<Arguments, int> parsed = kiln::tools::ParseArguments(
      {words, words + count}, services->version, absl::StrJoin(kiln::PassNames(), ", "));
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const absl::Status status = kiln::tools::ExecuteAndPrint(std::get<Arguments>(parsed), *services);
  if (!status.ok()) absl::FPrintF(stderr, "kiln: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
