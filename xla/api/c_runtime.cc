// The part of the C interface that needs no compiler.
#include <memory>
#include <string>

#include "xla/api/handles.h"
#include "xla/api/runner.h"
#include "xla/base/status.h"
#include "xla/stream_executor/host/host_device.h"

using kiln::Guarded;
using kiln::Runner;

struct KilnStatus {
  int code;
  std::string message;
};

struct KilnExecutable {
  std::unique_ptr<Runner> runner;
};

struct KilnBuffer {
  kiln::DeviceMemory memory;
};

namespace {

std::vector<KilnArrayInfo> InfoOf(const std::vector<kiln::format::NamedArray>& arrays) {
  std::vector<KilnArrayInfo> infos;
  for (const auto& [name, shape] : arrays) {
    infos.push_back({name.c_str(), Name(shape.type).data(), shape.dimensions.size(), shape.dimensions.data(),
                     static_cast<size_t>(shape.byte_size())});
  }
  return infos;
}

absl::Status Wrap(absl::StatusOr<kiln::format::Bundle> bundle, KilnArtifact** artifact) {
  KILN_RETURN_IF_ERROR(bundle.status());
  *artifact = new KilnArtifact(*std::move(bundle));
  return absl::OkStatus();
}

KilnStatus* Run(const KilnExecutable* executable, const void* const* arguments, size_t argument_count,
                void* const* results, size_t result_count, Runner::Memory memory) {
  return Guarded([&] {
    return executable->runner->Run({const_cast<void* const*>(arguments), argument_count},
                                   {results, result_count}, memory);
  });
}

}  // namespace

void KilnArtifact::Index() {
  parameters = InfoOf(bundle.signature.parameters);
  results = InfoOf(bundle.signature.results);
}

KilnStatus* kiln::ToHandle(const absl::Status& failure) {
  return new KilnStatus{failure.raw_code(), std::string(failure.message())};
}

int KilnAbiVersion() { return KILN_ABI_VERSION; }

int KilnStatusCode(const KilnStatus* status) { return status != nullptr ? status->code : 0; }
const char* KilnStatusMessage(const KilnStatus* status) {
  return status != nullptr ? status->message.c_str() : "";
}
void KilnStatusFree(KilnStatus* status) { delete status; }

KilnStatus* KilnArtifactOpen(const char* path, KilnArtifact** artifact) {
  return Guarded([&] { return Wrap(kiln::format::ReadBundle(path), artifact); });
}

KilnStatus* KilnArtifactParse(const void* bytes, size_t size, KilnArtifact** artifact) {
  return Guarded(
      [&] { return Wrap(kiln::format::ParseBundle({static_cast<const char*>(bytes), size}), artifact); });
}

KilnStatus* KilnArtifactSave(const KilnArtifact* artifact, const char* path) {
  return Guarded([&] { return WriteBundle(artifact->bundle, path); });
}

void KilnArtifactFree(KilnArtifact* artifact) { delete artifact; }

const KilnArrayInfo* KilnArtifactParameter(const KilnArtifact* artifact, size_t position) {
  return position < artifact->parameters.size() ? &artifact->parameters[position] : nullptr;
}

const KilnArrayInfo* KilnArtifactResult(const KilnArtifact* artifact, size_t position) {
  return position < artifact->results.size() ? &artifact->results[position] : nullptr;
}

const char* KilnArtifactTarget(const KilnArtifact* artifact, size_t position) {
  const auto& variants = artifact->bundle.variants;
  return position < variants.size() ? variants[position].target.c_str() : nullptr;
}

const char* KilnArtifactMetadata(const KilnArtifact* artifact) {
  return artifact->bundle.signature.metadata.c_str();
}

KilnStatus* KilnExecutableLoad(const KilnArtifact* artifact, const char* target, int device,
                               KilnExecutable** executable) {
  return Guarded([&]() -> absl::Status {
    kiln::LoadRequest request{target != nullptr ? target : "", device};
    if (kiln::make_recompiler != nullptr) {
      KILN_ASSIGN_OR_RETURN(request.recompile, kiln::make_recompiler());
    }
    KILN_ASSIGN_OR_RETURN(kiln::LoadedVariant loaded, LoadBest(artifact->bundle, request));
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, Runner::Create(std::move(loaded)));
    *executable = new KilnExecutable{std::move(runner)};
    return absl::OkStatus();
  });
}

void KilnExecutableFree(KilnExecutable* executable) { delete executable; }

const char* KilnExecutableTarget(const KilnExecutable* executable) {
  return executable->runner->loaded().target.c_str();
}

const char* KilnExecutableWarning(const KilnExecutable* executable) {
  return executable->runner->loaded().warning.c_str();
}

int64_t KilnExecutableDonor(const KilnExecutable* executable, size_t result) {
  for (const kiln::proto::Alias& alias :
       executable->runner->loaded().executable->artifact().program.aliases()) {
    if (alias.result() == result) return alias.parameter();
  }
  return -1;
}

KilnStatus* KilnExecutableRun(const KilnExecutable* executable, const void* const* arguments,
                              size_t argument_count, void* const* results, size_t result_count) {
  return Run(executable, arguments, argument_count, results, result_count, Runner::Memory::kHost);
}

KilnStatus* KilnExecutableRunOnDevice(const KilnExecutable* executable, const void* const* arguments,
                                      size_t argument_count, void* const* results, size_t result_count) {
  return Run(executable, arguments, argument_count, results, result_count, Runner::Memory::kDevice);
}

KilnStatus* KilnBufferAllocate(size_t size, KilnBuffer** buffer) {
  return Guarded([&]() -> absl::Status {
    KILN_ASSIGN_OR_RETURN(kiln::DeviceMemory memory,
                          kiln::HostDevice().memory().Allocate(std::min<size_t>(size, INT64_MAX)));
    *buffer = new KilnBuffer{std::move(memory)};
    return absl::OkStatus();
  });
}

void* KilnBufferData(const KilnBuffer* buffer) { return buffer->memory.get(); }
void KilnBufferFree(KilnBuffer* buffer) { delete buffer; }
