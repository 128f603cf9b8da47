#include "xla/pjrt/executable.h"

#include <climits>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/xxhash.h"
#include "xla/backends/backend.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/hlo/text.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/messages.pb.h"
#include "xla/pjrt/python_bridge.h"
#include "xla/spmd/inspection.h"
#include "xla/translate/requested_layouts.h"

namespace kiln::pjrt {
namespace {

constexpr std::string_view kMlirFormat = "mlir";

using Handle = const ExecutableHandle*;

struct LiveExecutables {
  static LiveExecutables& Get() {
    static absl::NoDestructor<LiveExecutables> live;
    return *live;
  }
  ForkSafeMutex mutex;
  absl::flat_hash_set<const Executable*> all;
};

std::shared_ptr<const Executable> Track(std::unique_ptr<Executable> executable) {
  LiveExecutables& live = LiveExecutables::Get();
  const std::lock_guard lock(live.mutex);
  live.all.insert(executable.get());
  return {executable.release(), [&live](const Executable* finished) {
            const std::unique_ptr<const Executable> owner(finished);
            const std::lock_guard lock(live.mutex);
            live.all.erase(finished);
          }};
}

std::string ToString(const proto::CompileOptions::Override::Value& value) {
  if (value.has_boolean()) return value.boolean() ? "true" : "false";
  if (value.has_integer()) return absl::StrCat(value.integer());
  return value.has_real() ? absl::StrCat(value.real()) : value.text();
}

// An executable that lacks only its program.
absl::StatusOr<std::unique_ptr<Executable>> Configure(Client* client, std::string_view compile_options) {
  proto::CompileOptions message;
  if (!message.ParseFromString(compile_options)) return InvalidArgument("the compile options are malformed");
  auto executable = std::make_unique<Executable>();
  executable->client = client;
  executable->compile_options = compile_options;
  KILN_ASSIGN_OR_RETURN(executable->placement, Placement::From(message.build(), *client));
  KILN_ASSIGN_OR_RETURN(executable->options, Options::FromEnvironment());
  for (const proto::CompileOptions::Override& entry : message.overrides()) {
    KILN_RETURN_IF_ERROR(executable->options.Set(entry.flag(), ToString(entry.value())));
  }
  return executable;
}

Destination DestinationOf(const Executable& executable) {
  const std::vector<Device*>& devices = executable.placement.devices;
  return DestinationFor(*(devices.empty() ? executable.client->local_devices : devices)[0]->device);
}

absl::StatusOr<Artifact> Compile(const Executable& executable, std::string_view source) {
  KILN_ASSIGN_OR_RETURN(Module module, client::ReadProgram(source));
  executable.placement.ApplyTo(module);
  const ScopedShardingInspector inspector(ReportShardingToPython);
  KILN_ASSIGN_OR_RETURN(Artifact artifact,
                        CompileModule(module, executable.options, DestinationOf(executable)));
  artifact.source = source;
  return artifact;
}

// What another release of Kiln has saved is compiled afresh.
absl::StatusOr<Artifact> Restore(const Executable& executable, std::string_view bytes) {
  absl::StatusOr<Artifact> artifact = Artifact::Deserialize(bytes);
  if (!absl::IsFailedPrecondition(artifact.status())) return artifact;
  KILN_ASSIGN_OR_RETURN(const std::string source, Artifact::SourceOf(bytes));
  return Compile(executable, source);
}

absl::StatusOr<Handle> Load(std::unique_ptr<Executable> executable, Artifact artifact) {
  const auto hash = [](std::string_view bytes) {
    return absl::Hex(llvm::xxh3_64bits(llvm::StringRef(bytes)), absl::kZeroPad16);
  };
  executable->fingerprint =
      absl::StrCat(hash(artifact.source), hash(executable->compile_options), artifact.program.target());
  KILN_ASSIGN_OR_RETURN(RequestedLayouts layouts, ReadRequestedLayouts(artifact.source));
  KILN_ASSIGN_OR_RETURN(
      executable->program,
      client::Program::Load(std::move(artifact), executable->placement.seats, executable->client->cluster));
  executable->parameter_layouts.Assign(executable->program->parameters(), std::move(layouts.parameters));
  executable->result_layouts.Assign(executable->program->results(), std::move(layouts.results));

  const kiln::proto::Program& program = executable->program->artifact().program;
  if (executable->options.dump_hlo_snapshots) {
    KILN_ASSIGN_OR_RETURN(executable->snapshots, Dumper::Create(executable->options, program.name()));
  }
  for (int i = 0; i < program.parameters_size(); ++i) executable->parameter_memory_names.Add(kMemoryKinds[0]);
  for (int i = 0; i < program.results_size(); ++i) {
    const Shape& shape = executable->program->results()[i];
    executable->result_types.push_back(ToBufferType(shape.type));
    executable->result_ranks.push_back(shape.rank());
    for (const int64_t size : shape.dimensions) executable->result_dimensions.push_back(size);
    KILN_ASSIGN_OR_RETURN(
        const int kind,
        MemoryKindNamed(i < program.result_memory_kinds_size() ? program.result_memory_kinds(i) : ""));
    executable->result_memory_kinds.push_back(kind);
    executable->result_memory_names.Add(kMemoryKinds[kind]);
  }
  for (const std::string& sharding : program.parameter_shardings()) {
    executable->parameter_shardings.Add(sharding);
  }
  for (const std::string& sharding : program.result_shardings()) executable->result_shardings.Add(sharding);
  executable->costs = {NamedValue::Float("flops", static_cast<float>(program.flops())),
                       NamedValue::Float("bytes accessed", static_cast<float>(program.bytes_accessed()))};
  return new ExecutableHandle{Track(std::move(executable))};
}

void AddCreationEntryPoints(EntryPoints& api) {
  api.Add("Client_Compile", [](Client* client, const ProgramCode* program, Text options, Handle& handle) {
    if (program->format.view() != kMlirFormat) {
      return Unimplemented("Kiln compiles StableHLO, not the format '", program->format.view(), "'");
    }
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Executable> executable, Configure(client, options.view()));
    KILN_ASSIGN_OR_RETURN(Artifact artifact, Compile(*executable, {program->code, program->code_size}));
    KILN_ASSIGN_OR_RETURN(handle, Load(std::move(executable), std::move(artifact)));
    return absl::OkStatus();
  });
  api.Add("Executable_Serialize", [](Handle handle, OwnedText& bytes) {
    proto::SavedExecutable saved;
    saved.set_compile_options(handle->executable->compile_options);
    saved.set_artifact(handle->executable->program->artifact().Serialize());
    KILN_REQUIRE(saved.ByteSizeLong() <= INT_MAX, "an executable of 2 GiB or more cannot be serialized");
    bytes = OwnedText(saved.SerializeAsString());
    return absl::OkStatus();
  });
  api.Add("Executable_DeserializeAndLoad", [](Client* client, Text bytes, Handle& handle, Text new_options) {
    proto::SavedExecutable saved;
    if (!saved.ParseFromString(bytes.view())) return InvalidArgument("this is not one of Kiln's executables");
    KILN_ASSIGN_OR_RETURN(
        std::unique_ptr<Executable> executable,
        Configure(client, new_options.size > 0 ? new_options.view() : saved.compile_options()));
    KILN_ASSIGN_OR_RETURN(Artifact artifact, Restore(*executable, saved.artifact()));
    KILN_ASSIGN_OR_RETURN(handle, Load(std::move(executable), std::move(artifact)));
    return absl::OkStatus();
  });
  api.Add("LoadedExecutable_GetExecutable",
          [](Handle loaded, Handle& handle) { handle = new ExecutableHandle{loaded->executable}; });

  const auto destroy = [](Handle handle) { delete handle; };
  api.Add("Executable_Destroy", destroy);
  api.Add("LoadedExecutable_Destroy", destroy);
  api.Add("LoadedExecutable_Delete", [](ExecutableHandle* handle) { handle->is_deleted = true; });
  api.Add("LoadedExecutable_IsDeleted", [](Handle handle, bool& deleted) { deleted = handle->is_deleted; });
}

template <TextList Executable::* kList>
constexpr auto kListTexts =
    [](Handle handle, size_t& count, const char* const*& texts, const size_t*& sizes) {
      const TextList& list = *handle->executable.*kList;
      count = list.data.size();
      texts = list.data.data();
      sizes = list.sizes.data();
    };

void AddPlacementEntryPoints(EntryPoints& api) {
  api.Add("Executable_NumReplicas",
          [](Handle handle, size_t& count) { count = handle->executable->placement.build.replica_count(); });
  api.Add("Executable_NumPartitions", [](Handle handle, size_t& count) {
    count = handle->executable->placement.build.partition_count();
  });
  api.Add("LoadedExecutable_AddressableDevices",
          [](Handle handle, Array<Device*>& devices) { devices = handle->executable->placement.devices; });
  api.Add("LoadedExecutable_AddressableDeviceLogicalIds", [](Handle handle, Array<std::array<int, 2>>& ids) {
    ids = handle->executable->placement.replicas_and_partitions;
  });
  api.Add("LoadedExecutable_GetDeviceAssignment", [](Handle handle, OwnedText& bytes) {
    bytes = OwnedText(handle->executable->placement.build.device_assignment().SerializeAsString());
  });
  api.Add("Executable_ParameterShardings", kListTexts<&Executable::parameter_shardings>);
  api.Add("Executable_OutputShardings", kListTexts<&Executable::result_shardings>);
}

void AddSignatureEntryPoints(EntryPoints& api) {
  api.Add("Executable_Name",
          [](Handle handle, Text& name) { name = handle->executable->program->artifact().program.name(); });
  const auto fingerprint = [](Handle handle, Text& text) { text = handle->executable->fingerprint; };
  api.Add("Executable_Fingerprint", fingerprint);
  api.Add("LoadedExecutable_Fingerprint", fingerprint);
  api.Add("Executable_GetCompileOptions",
          [](Handle handle, OwnedText& bytes) { bytes = OwnedText(handle->executable->compile_options); });
  api.Add("Executable_NumOutputs",
          [](Handle handle, size_t& count) { count = handle->executable->result_types.size(); });
  api.Add("Executable_OutputElementTypes",
          [](Handle handle, Array<BufferType>& types) { types = handle->executable->result_types; });
  api.Add("Executable_OutputDimensions",
          [](Handle handle, size_t& count, const int64_t*& dimensions, const size_t*& ranks) {
            count = handle->executable->result_ranks.size();
            dimensions = handle->executable->result_dimensions.data();
            ranks = handle->executable->result_ranks.data();
          });
  api.Add("Executable_ParameterMemoryKinds", kListTexts<&Executable::parameter_memory_names>);
  api.Add("Executable_OutputMemoryKinds", kListTexts<&Executable::result_memory_names>);
}

int64_t CodeSize(const Artifact& artifact) {
  int64_t size = 0;
  for (const std::string& object : artifact.objects) size += static_cast<int64_t>(object.size());
  return size;
}

// In bytes.
struct Footprint {
  int64_t code = 0, arguments = 0, results = 0, aliased = 0, temporaries = 0;
};

Footprint Measure(const client::Program& program) {
  const Artifact& artifact = program.artifact();
  Footprint footprint = {.code = CodeSize(artifact), .temporaries = artifact.program.arena_size()};
  for (const Shape& shape : program.parameters()) footprint.arguments += shape.byte_size();
  for (const Shape& shape : program.results()) footprint.results += shape.byte_size();
  for (const auto& alias : artifact.program.aliases()) {
    footprint.aliased += program.results()[alias.result()].byte_size();
  }
  return footprint;
}

void AddAnalysisEntryPoints(EntryPoints& api) {
  api.Add("Executable_SizeOfGeneratedCodeInBytes",
          [](Handle handle, int64_t& size) { size = CodeSize(handle->executable->program->artifact()); });
  api.Add("Executable_GetCostAnalysis", [](Handle handle, size_t& count, const NamedValue*& costs) {
    count = handle->executable->costs.size();
    costs = handle->executable->costs.data();
  });
  api.Add("Executable_GetCompiledMemoryStats",
          [](Handle handle, Footprint& on_device, Footprint& on_host, int64_t& peak, int64_t& total,
             int64_t& total_allocated, int64_t& indefinite, int64_t& peak_heap) {
            on_device = Measure(*handle->executable->program);
            on_host = {};
            indefinite = on_device.arguments + on_device.results - on_device.aliased;
            peak_heap = on_device.temporaries;
            peak = total = total_allocated = indefinite + peak_heap;
          });
  // jaxlib reads only XLA's own operations, so this is the program as it came. See OptimizedText.
  api.Add("Executable_OptimizedProgram", [](Handle handle, ProgramCode* program) {
    const std::string& source = handle->executable->program->artifact().source;
    if (program->code != nullptr) {
      if (program->code_size < source.size()) return InvalidArgument("there is no room for the program");
      source.copy(program->code, source.size());
    }
    program->code_size = source.size();
    program->format = kMlirFormat;
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<std::string> OptimizedText(std::string_view fingerprint) {
  LiveExecutables& live = LiveExecutables::Get();
  std::unique_lock lock(live.mutex);
  for (const Executable* executable : live.all) {
    if (executable->fingerprint != fingerprint) continue;
    const std::shared_ptr<const client::Program> program = executable->program;
    const Options options = WithoutDumps(executable->options);
    const Placement placement = executable->placement;
    const Destination destination = DestinationOf(*executable);
    lock.unlock();
    KILN_ASSIGN_OR_RETURN(Module module, client::ReadProgram(program->artifact().source));
    placement.ApplyTo(module);
    KILN_RETURN_IF_ERROR(ListModule(module, options, Listing::kKernels, destination).status());
    return ToText(module);
  }
  return absl::NotFoundError("this is not one of Kiln's executables");
}

void AddExecutableEntryPoints(EntryPoints& api) {
  AddCreationEntryPoints(api);
  AddPlacementEntryPoints(api);
  AddSignatureEntryPoints(api);
  AddAnalysisEntryPoints(api);
}

}  // namespace kiln::pjrt
