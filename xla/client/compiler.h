// From a program's source to an artifact. A source is StableHLO bytecode or HLO text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/backends/backend.h"
#include "xla/base/literal.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"
#include "xla/runtime/artifact.h"

namespace kiln::client {

// `file_name` is for the error messages of HLO text.
absl::StatusOr<Module> ReadProgram(std::string_view source, std::string_view file_name = "<text>");

absl::StatusOr<Artifact> Compile(std::string_view source, const Options& options = {},
                                 const Destination& destination = {});

// The program as HLO text, after the passes that Compile runs on it.
absl::StatusOr<std::string> OptimizedText(std::string_view source, const Options& options = {},
                                          const Destination& destination = {});

// Compiles the program, runs it once and waits for it.
absl::StatusOr<std::vector<Literal>> CompileAndRun(std::string_view source,
                                                   absl::Span<const Literal> arguments,
                                                   const Options& options = {},
                                                   const Destination& destination = {});

}  // namespace kiln::client
