// The part of the C interface that only the full library has.
#include <mutex>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "xla/api/exporter.h"
#include "xla/api/handles.h"
#include "xla/api/targets.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/hlo/text.h"
#include "xla/translate/import.h"

using kiln::Guarded;
using kiln::InvalidArgument;
using kiln::Options;

// Compiling consumes a kiln::Module, so each use reads the source again.
struct KilnModule {
  absl::Cord source;
  mutable std::once_flag printed;
  mutable std::string text;
};

namespace {

absl::StatusOr<kiln::Recompiler> MakeRecompiler() {
  KILN_ASSIGN_OR_RETURN(Options local, Options::FromEnvironment());
  return RecompilerWith(std::move(local));
}

const bool kRegistered = (kiln::make_recompiler = MakeRecompiler) != nullptr;

}  // namespace

const char* KilnStableHloVersion() {
  static const absl::NoDestructor<std::string> version(absl::StrJoin(kiln::kStableHloVersion, "."));
  return version->c_str();
}

KilnStatus* KilnModuleParse(const void* source, size_t size, const char* file_name, KilnModule** module) {
  return Guarded([&]() -> absl::Status {
    const std::string_view bytes(static_cast<const char*>(source), size);
    KILN_RETURN_IF_ERROR(
        kiln::client::ReadProgram(bytes, file_name != nullptr ? file_name : "<text>").status());
    *module = new KilnModule{kiln::CordOf(std::string(bytes))};
    return absl::OkStatus();
  });
}

const char* KilnModuleText(const KilnModule* module) {
  std::call_once(module->printed,
                 [&] { module->text = ToText(*kiln::client::ReadProgram(std::string(module->source))); });
  return module->text.c_str();
}

void KilnModuleFree(KilnModule* module) { delete module; }

KilnStatus* KilnArtifactCreate(KilnArtifact** artifact) {
  return Guarded([&] {
    *artifact = new KilnArtifact(kiln::format::Bundle());
    return absl::OkStatus();
  });
}

KilnStatus* KilnArtifactCompile(KilnArtifact* artifact, const KilnModule* module, const char* target,
                                const char* const* flags, size_t flag_count) {
  return Guarded([&]() -> absl::Status {
    KILN_ASSIGN_OR_RETURN(Options options, Options::FromEnvironment());
    for (const std::string_view flag : absl::MakeSpan(flags, flag_count)) {
      const size_t equals = flag.find('=');
      KILN_REQUIRE(equals != flag.npos, "a flag is written xla_NAME=VALUE, not '", flag, "'");
      KILN_RETURN_IF_ERROR(
          options.Set(absl::StripPrefix(flag.substr(0, equals), "--"), flag.substr(equals + 1)));
    }
    KILN_RETURN_IF_ERROR(
        AddVariant(artifact->bundle, module->source, target != nullptr ? target : "host", options));
    artifact->Index();
    return absl::OkStatus();
  });
}

KilnStatus* KilnArtifactDescribe(KilnArtifact* artifact, const char* const* parameter_names,
                                 size_t parameter_count, const char* const* result_names, size_t result_count,
                                 const char* metadata) {
  return Guarded([&]() -> absl::Status {
    kiln::format::Signature names{.metadata = metadata != nullptr ? metadata : ""};
    for (const char* name : absl::MakeSpan(parameter_names, parameter_count)) {
      names.parameters.push_back({name});
    }
    for (const char* name : absl::MakeSpan(result_names, result_count)) names.results.push_back({name});
    KILN_RETURN_IF_ERROR(kiln::CopyNames(names, artifact->bundle.signature));
    artifact->Index();
    return absl::OkStatus();
  });
}

KilnStatus* KilnArtifactSaveNative(const KilnArtifact* artifact, const char* path, const char* form,
                                   const char* name) {
  return Guarded([&]() -> absl::Status {
    const auto& [signature, variants] = artifact->bundle;
    KILN_REQUIRE(variants.size() == 1, "native output is for one target, and the artifact has ",
                 variants.size());
    KILN_ASSIGN_OR_RETURN(const Options local, Options::FromEnvironment());
    KILN_ASSIGN_OR_RETURN(const Options options, OptionsOf(variants[0], local));
    return kiln::WriteNative(variants[0].source, variants[0].target, options, signature,
                             {form, path, name != nullptr ? name : ""});
  });
}

const char* KilnLoweringPlatform(const char* target) { return kiln::LoweringFor(target); }
