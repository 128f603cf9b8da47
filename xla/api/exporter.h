// Compiles programs into bundles, and again from the sources that bundles hold.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "xla/api/loader.h"
#include "xla/backends/backend.h"
#include "xla/base/options.h"
#include "xla/runtime/format/bundle.h"

namespace kiln {

// If the GPU that `target` names is at hand, its libraries get to say which calls they accept. "cuda" and
// "rocm" stand for that GPU.
absl::StatusOr<Destination> DestinationOf(std::string_view target);

// Adds code for `target`, in place of any that the bundle has. A program that could not run in another
// process is an error.
absl::Status AddVariant(format::Bundle& bundle, const absl::Cord& source, std::string_view target,
                        const Options& options, std::string_view file_name = "<text>");

// Copies the metadata, and the name of every parameter and result.
absl::Status CopyNames(const format::Signature& from, format::Signature& to);

// The options that `variant` was compiled with. Those that name this machine's files come from `local`.
absl::StatusOr<Options> OptionsOf(const format::Variant& variant, const Options& local);

// Compiles every variant again, and adds one for each of `new_targets`.
absl::Status Upgrade(format::Bundle& bundle, absl::Span<const std::string> new_targets, const Options& local);

Recompiler RecompilerWith(Options local);

struct NativeFile {
  std::string form;        // "shared" or "object".
  std::string path, name;  // As in NativeOutput.
};
absl::Status WriteNative(const absl::Cord& source, const std::string& target, const Options& options,
                         const format::Signature& names, const NativeFile& file,
                         std::string_view file_name = "<text>");

}  // namespace kiln
