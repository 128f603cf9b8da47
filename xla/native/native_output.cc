#include "xla/native/native_output.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/codegen/target.h"
#include "xla/native/c_header.h"
#include "xla/native/embedded_routines.h"
#include "xla/native/entry_emitter.h"
#include "xla/native/object_merger.h"
#include "xla/native/shared_library.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

// Code reaches constants by 32-bit distances, and needs some of that range for itself.
constexpr int64_t kMostConstantBytes = int64_t{2000} << 20;

absl::StatusOr<std::string> NameOf(const NativeOutput& output) {
  const std::string file = std::filesystem::path(output.path).filename();
  const std::string name =
      output.name.empty() ? native::IdentifierFrom(absl::StripPrefix(file.substr(0, file.find('.')), "lib"))
                          : output.name;
  const auto is_allowed = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  KILN_REQUIRE(!name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_allowed),
               "a model's name must be a C identifier, which '", name, "' is not; choose one with --name");
  KILN_REQUIRE(file != name + ".h", output.path, " would be replaced by the model's header");
  return name;
}

absl::Status CheckSuits(const Artifact& artifact) {
  const proto::Program& program = artifact.program;
  if (!program.target().empty()) {
    return Unimplemented("native output is for CPUs, not for ", program.target());
  }
  const int devices = std::max(program.replica_count(), 1) * std::max(program.partition_count(), 1);
  if (devices > 1) {
    return Unimplemented("native output runs on one device, and ", program.name(), " needs ", devices);
  }
  int64_t bytes = 0;
  for (const Literal& constant : artifact.constants) bytes += constant.shape().byte_size();
  if (bytes <= kMostConstantBytes) return absl::OkStatus();
  return Unimplemented("native output holds at most ", kMostConstantBytes >> 20, " MiB of constants, and ",
                       program.name(), " has ", bytes >> 20, " MiB; pass the weights as arguments");
}

absl::StatusOr<std::string> MakeObject(const Artifact& artifact, std::string_view architecture,
                                       const std::string& name) {
  KILN_ASSIGN_OR_RETURN(Target target, CpuTarget(architecture == "aarch64" ? "aarch64" : "x86-64-v3", {}));
  // The entry code runs before the processor has been checked.
  if (target.element_features.x86) target.features.clear();
  KILN_ASSIGN_OR_RETURN(const std::string entry, native::EmitEntry(artifact, target));
  native::MergeInputs inputs{.objects = {entry, native::RoutinesObject(architecture)}};
  inputs.objects.insert(inputs.objects.end(), artifact.objects.begin(), artifact.objects.end());
  for (const Literal& constant : artifact.constants) {
    inputs.constants.emplace_back(native::ConstantSymbol(static_cast<int>(inputs.constants.size())),
                                  BytesOf(constant));
  }
  for (const std::string function : {"_run", "_run_buffers", "_workspace_size", "_create_workspace"}) {
    inputs.exports.emplace_back("kiln" + function, name + function);
  }
  return native::MergeObjects(inputs);
}

}  // namespace

absl::Status WriteNativeOutput(const Artifact& artifact, const NativeOutput& output) {
  KILN_ASSIGN_OR_RETURN(const std::string name, NameOf(output));
  KILN_RETURN_IF_ERROR(CheckSuits(artifact));
  const std::filesystem::path path = output.path;
  const std::string header_path = path.parent_path() / (name + ".h");
  const absl::StatusOr<std::string> old_header = ReadFile(header_path);
  KILN_REQUIRE(!old_header.ok() || old_header->empty() || old_header->starts_with(native::kHeaderStart),
               header_path, " is not a header that Kiln wrote; move it, or give the model another name");
  const bool is_arm = std::ranges::count(artifact.program.cpu_features(), "neon") > 0;
  const std::string_view architecture = is_arm ? "aarch64" : "x86_64";
  KILN_ASSIGN_OR_RETURN(const std::string header, native::CHeader(artifact.program, name, output));
  KILN_ASSIGN_OR_RETURN(std::string code, MakeObject(artifact, architecture, name));
  if (output.form == NativeOutput::Form::kShared) {
    KILN_ASSIGN_OR_RETURN(code, native::LinkSharedLibrary(code, architecture, path.filename().string()));
  }
  return WriteFiles({{output.path, BorrowedCord(code)}, {header_path, BorrowedCord(header)}});
}

}  // namespace kiln
