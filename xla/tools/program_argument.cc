#include "xla/tools/program_argument.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xla/api/exporter.h"
#include "xla/api/targets.h"
#include "xla/base/file.h"
#include "xla/base/limits.h"
#include "xla/base/plain_text.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text/scanner.h"
#include "xla/runtime/custom/user_kernels.h"
#include "xla/translate/import.h"

namespace kiln::tools {
namespace {

// A serialized jax.export is a flatbuffer around bytecode. It starts with a small offset, which no text does.
bool IsJaxExport(std::string_view bytes) {
  return bytes.size() > 4 && bytes[3] == '\0' && HoldsMlirBytecode(bytes);
}

// HLO text starts with a keyword or with the name of a computation, which may be "module".
bool IsMlirText(std::string_view source) {
  text::Scanner scanner(source, "");
  const auto sees = [&](std::string_view start) { return scanner.Sees(start); };
  return std::ranges::any_of(std::array{"module", "func.func", "sdy.mesh", "#", "!", "\""}, sees) &&
         absl::StrContains(source, "func.func");
}

// StableHLO's serializer names itself in the header.
bool IsUnportableBytecode(std::string_view source) {
  return IsMlirBytecode(source) && !absl::StrContains(source.substr(0, 32), "StableHLO");
}

// MLIR's parser recurses at each bracket, with no limit of its own.
absl::Status CheckMlirNesting(std::string_view source, std::string_view file_name) {
  constexpr int kMaxBrackets = 2 * kMaxRegionDepth + kMaxValueDepth;  // A region may open with "({".
  text::Scanner scanner(source, file_name);
  for (int depth = 0; !scanner.AtEnd();) {
    if (scanner.Sees("\"")) {
      scanner.Quoted();
    } else if (!scanner.Eat("->")) {
      const char next = scanner.Rest().front();
      depth = std::max(depth + absl::StrContains("([{<", next) - absl::StrContains(")]}>", next), 0);
      if (depth > kMaxBrackets) scanner.Fail("brackets nest more than ", kMaxBrackets, " deep");
      scanner.Seek(scanner.Position() + 1);
    }
  }
  return scanner.status();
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

absl::Status LoadLibrariesFor(const Module& module, const Context& context) {
  return CallsLapack(module) ? context.call_python("_sources.load_lapack", {}).status() : absl::OkStatus();
}

std::vector<std::string> SplitTargets(const std::vector<std::string>& words) {
  std::vector<std::string> targets;
  for (const std::string& word : words) {
    for (const std::string_view target : absl::StrSplit(word, ',')) targets.emplace_back(target);
  }
  return targets;
}

absl::StatusOr<Module> ProgramArgument::Source::Parse() const {
  return client::ReadProgram(absl::Cord(bytes).Flatten(), file_name);
}

std::vector<Parameter> ProgramArgument::Parameters(std::vector<Parameter> others) {
  others.insert(
      others.begin(),
      {{"PROGRAM", &path_, "HLO, StableHLO, a serialized jax.export or an artifact; - is standard input", "",
        true},
       {"--target", &targets_, "host (the default), x86-64-v3, x86-64-v4, aarch64, or a GPU such as sm_90a",
        "TARGET"},
       {"--dimension", &dimensions_, "The size of a symbolic dimension in a jax.export", "NAME=SIZE"},
       {"--kernels", &kernel_libraries_, "A shared library of custom kernels that the program calls",
        "FILE"}});
  return others;
}

std::vector<std::string> ProgramArgument::targets() const {
  return targets_.empty() ? std::vector<std::string>{"host"} : SplitTargets(targets_);
}

absl::Status ProgramArgument::RequireOneTarget() const {
  KILN_REQUIRE(targets().size() == 1, "only an artifact can be made for several targets at once");
  return absl::OkStatus();
}

absl::Status ProgramArgument::RequireOtherFile(const std::string& output) const {
  std::error_code ignored;
  KILN_REQUIRE(!std::filesystem::equivalent(path_, output, ignored),
               "the output would overwrite the program, ", output);
  return absl::OkStatus();
}

absl::StatusOr<SharedBytes> ProgramArgument::Contents() const {
  if (!contents_) {
    for (const std::string& library : kernel_libraries_) KILN_RETURN_IF_ERROR(LoadKernels(library));
    KILN_ASSIGN_OR_RETURN(contents_, MapFile(path_ == "-" ? "/dev/stdin" : path_));
  }
  KILN_REQUIRE(dimensions_.empty() || IsJaxExport(contents_->view),
               "--dimension is for a serialized jax.export, and ", file_name(), " is not one");
  return *contents_;
}

absl::StatusOr<absl::Cord> ProgramArgument::Serialize(const Context& context, std::string_view mlir) const {
  absl::StatusOr<std::vector<std::string>> bytecode = context.call_python("_sources.serialize", {mlir});
  if (bytecode.ok()) return CordOf(std::move(bytecode->front()));
  // MLIR calls the text "-", and follows a syntax error with a guess about versions.
  std::string_view message = bytecode.status().message();
  KILN_REQUIRE(absl::ConsumePrefix(&message, "UNKNOWN: -:"), file_name(), ": ", message);
  return InvalidArgument(file_name(), ":", message.substr(0, message.find('\n')));
}

absl::StatusOr<ProgramArgument::Source> ProgramArgument::ReadExport(const Context& context,
                                                                    std::string_view bytes,
                                                                    std::string_view target) const {
  std::vector<std::string_view> request = {bytes, LoweringFor(target)};
  request.insert(request.end(), dimensions_.begin(), dimensions_.end());
  absl::StatusOr<std::vector<std::string>> reply = context.call_python("_sources.read_export", request);
  KILN_REQUIRE(reply.ok(), file_name(), ": ", reply.status().message());
  auto next = std::make_move_iterator(reply->begin());
  Source source{CordOf(*next++), file_name(), context.options, format::Signature{.metadata = *next++}};
  for (int count = std::stoi(*next++); count > 0; --count) source.names->parameters.push_back({*next++});
  while (next.base() != reply->end()) source.names->results.push_back({*next++});
  return source;
}

absl::StatusOr<ProgramArgument::Source> ProgramArgument::ReadSource(const Context& context,
                                                                    std::string_view target) const {
  KILN_ASSIGN_OR_RETURN(const SharedBytes contents, Contents());
  Source source{contents.Share(contents.view), file_name(), context.options};
  if (format::IsBundle(contents.view)) {
    KILN_ASSIGN_OR_RETURN(const format::Bundle bundle, format::ParseBundle(contents, file_name()));
    const format::Variant& variant = SourceFor(bundle, target);
    source.bytes = variant.source;
    source.names = bundle.signature;
    KILN_ASSIGN_OR_RETURN(source.options, OptionsOf(variant, context.options));
    for (const auto& [name, value] : context.options.Changes()) {
      KILN_RETURN_IF_ERROR(source.options.Set(name, value));
    }
  } else if (IsJaxExport(contents.view)) {
    return ReadExport(context, contents.view, target);
  } else if (IsMlirText(contents.view)) {
    KILN_RETURN_IF_ERROR(CheckMlirNesting(contents.view, file_name()));
    KILN_ASSIGN_OR_RETURN(source.bytes, Serialize(context, WithoutByteOrderMark(contents.view)));
  } else if (IsUnportableBytecode(contents.view)) {
    KILN_ASSIGN_OR_RETURN(source.bytes, Serialize(context, contents.view));
  }
  return source;
}

absl::StatusOr<Module> ProgramArgument::ReadModule(const Context& context) const {
  KILN_RETURN_IF_ERROR(RequireOneTarget());
  KILN_ASSIGN_OR_RETURN(const Source source, ReadSource(context, target()));
  return source.Parse();
}

absl::StatusOr<Artifact> ProgramArgument::Compile(const Context& context) const {
  KILN_RETURN_IF_ERROR(RequireOneTarget());
  KILN_ASSIGN_OR_RETURN(const SharedBytes contents, Contents());
  if (format::IsBundle(contents.view)) {
    KILN_ASSIGN_OR_RETURN(const format::Bundle bundle, format::ParseBundle(contents, file_name()));
    KILN_ASSIGN_OR_RETURN(const LoadedVariant loaded,
                          LoadBest(bundle, {.target = targets_.empty() ? "" : target(),
                                            .recompile = RecompilerWith(context.options)}));
    if (!loaded.warning.empty()) absl::FPrintF(stderr, "kiln: warning: %s\n", loaded.warning);
    return loaded.executable->artifact();
  }
  KILN_ASSIGN_OR_RETURN(Module module, ReadModule(context));
  KILN_ASSIGN_OR_RETURN(const Destination destination, DestinationOf(target()));
  KILN_ASSIGN_OR_RETURN(Artifact artifact, CompileModule(module, context.options, destination));
  KILN_RETURN_IF_ERROR(LoadLibrariesFor(module, context));
  return artifact;
}

}  // namespace kiln::tools
