#include "xla/api/exporter.h"

#include <algorithm>

#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/hlo/rewrite.h"
#include "xla/native/native_output.h"
#include "xla/runtime/ffi/custom_call_thunk.h"
#include "xla/runtime/platforms.h"

namespace kiln {
namespace {

using format::Bundle;
using format::NamedArray;
using format::Variant;

// Such a flag is not embedded, so that opening an artifact never reads or writes a file that it names.
bool IsLocal(std::string_view flag) {
  return flag.starts_with("xla_dump_") || flag == "xla_gpu_cuda_data_dir" || flag == "xla_tuning_table";
}

absl::Status CheckExportable(const Module& module) {
  if (module.device_count() > 1) {
    return Unimplemented("cannot export ", module.name, ": it runs on ", module.device_count(),
                         " devices, and an exported program runs on one");
  }
  absl::Status status;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      const auto* call = std::get_if<CustomCall>(&instruction->attributes);
      if (call == nullptr || !IsHostCallback(call->target)) continue;
      status.Update(Unimplemented("cannot export ", module.name, ": ", Describe(*instruction),
                                  " is a Python callback (", call->target,
                                  "), which exists only in the process that made it"));
    }
  });
  return status;
}

absl::StatusOr<Artifact> CompileForExport(absl::Cord source, const Options& options,
                                          const Destination& destination, std::string_view file_name) {
  KILN_ASSIGN_OR_RETURN(Module module, client::ReadProgram(source.Flatten(), file_name));
  source.Clear();
  KILN_RETURN_IF_ERROR(CheckExportable(module));
  return CompileModule(module, options, destination);
}

bool HaveSameShapes(const format::Signature& first, const format::Signature& second) {
  const auto equal = [](const std::vector<NamedArray>& a, const std::vector<NamedArray>& b) {
    return std::ranges::equal(a, b, {}, &NamedArray::shape, &NamedArray::shape);
  };
  return equal(first.parameters, second.parameters) && equal(first.results, second.results);
}

}  // namespace

absl::StatusOr<Destination> DestinationOf(std::string_view target) {
  Destination destination{std::string(target)};
  const std::string_view platform = PlatformFor(target);
  if (platform == "host") return destination;
  const absl::StatusOr<Device*> gpu = OpenDevice(platform, 0);
  if (target == platform) {
    KILN_REQUIRE(gpu.ok(), "the target '", target, "' means this machine's GPU, and ", gpu.status().message(),
                 "; name a GPU's architecture instead, such as sm_90a or gfx942");
    destination.target = (*gpu)->description().target;
  }
  if (gpu.ok() && (*gpu)->description().target == destination.target) destination.device = *gpu;
  return destination;
}

absl::Status AddVariant(Bundle& bundle, const absl::Cord& source, std::string_view target,
                        const Options& options, std::string_view file_name) {
  KILN_ASSIGN_OR_RETURN(const Destination destination, DestinationOf(target));
  KILN_ASSIGN_OR_RETURN(const Artifact artifact, CompileForExport(source, options, destination, file_name));
  KILN_ASSIGN_OR_RETURN(Bundle compiled, artifact.ToBundle());
  if (bundle.variants.empty()) bundle.signature = compiled.signature;
  KILN_REQUIRE(HaveSameShapes(bundle.signature, compiled.signature), "the program for ", target,
               " has other parameters or results than the rest of the artifact");

  Variant& variant = compiled.variants.front();
  variant.target = destination.target;
  variant.source = source;
  variant.flags = options.Changes();
  std::erase_if(variant.flags, [](const auto& flag) { return IsLocal(flag.first); });
  const auto old = std::ranges::find(bundle.variants, variant.target, &Variant::target);
  (old == bundle.variants.end() ? bundle.variants.emplace_back() : *old) = std::move(variant);
  return absl::OkStatus();
}

absl::Status CopyNames(const format::Signature& from, format::Signature& to) {
  KILN_REQUIRE(from.parameters.size() == to.parameters.size() && from.results.size() == to.results.size(),
               "the program has ", to.parameters.size(), " parameters and ", to.results.size(),
               " results, but there are names for ", from.parameters.size(), " and ", from.results.size());
  for (size_t i = 0; i < to.parameters.size(); ++i) to.parameters[i].name = from.parameters[i].name;
  for (size_t i = 0; i < to.results.size(); ++i) to.results[i].name = from.results[i].name;
  to.metadata = from.metadata;
  return absl::OkStatus();
}

absl::StatusOr<Options> OptionsOf(const Variant& variant, const Options& local) {
  Options options;
  for (const auto& [name, value] : local.Changes()) {
    if (IsLocal(name)) KILN_RETURN_IF_ERROR(options.Set(name, value));
  }
  const std::vector<FlagDescription> known = ListFlags();  // Another release may have had more.
  for (const auto& [name, value] : variant.flags) {
    if (IsLocal(name) || std::ranges::count(known, name, &FlagDescription::name) == 0) continue;
    KILN_RETURN_IF_ERROR(options.Set(name, value));
  }
  return options;
}

absl::Status Upgrade(Bundle& bundle, absl::Span<const std::string> new_targets, const Options& local) {
  const Bundle old = bundle;
  std::vector<std::string> targets;
  for (const Variant& variant : old.variants) targets.push_back(variant.target);
  for (const std::string& target : new_targets) {
    if (std::ranges::count(targets, target) == 0) targets.push_back(target);
  }
  for (const std::string& target : targets) {
    const Variant& variant = SourceFor(old, target);
    KILN_ASSIGN_OR_RETURN(const Options options, OptionsOf(variant, local));
    KILN_RETURN_IF_ERROR(AddVariant(bundle, variant.source, target, options));
  }
  return absl::OkStatus();
}

Recompiler RecompilerWith(Options local) {
  return [local = std::move(local)](const Variant& variant, const std::string& target,
                                    Device* device) -> absl::StatusOr<Artifact> {
    KILN_ASSIGN_OR_RETURN(const Options options, OptionsOf(variant, local));
    return CompileForExport(variant.source, options, {target, device}, "<embedded>");
  };
}

absl::Status WriteNative(const absl::Cord& source, const std::string& target, const Options& options,
                         const format::Signature& names, const NativeFile& file, std::string_view file_name) {
  KILN_REQUIRE(file.form == "shared" || file.form == "object", "native output is 'shared' or 'object', not '",
               file.form, "'");
  KILN_REQUIRE(PlatformFor(target) == "host", "native output is for CPUs, and the target is ", target);
  KILN_ASSIGN_OR_RETURN(
      const Artifact artifact,
      CompileForExport(source, options, {.target = target, .is_standalone = true}, file_name));
  using Form = NativeOutput::Form;
  NativeOutput output{file.form == "shared" ? Form::kShared : Form::kObject, file.path, file.name};
  for (const NamedArray& array : names.parameters) output.parameter_names.push_back(array.name);
  for (const NamedArray& array : names.results) output.result_names.push_back(array.name);
  return WriteNativeOutput(artifact, output);
}

}  // namespace kiln
