#include "xla/runtime/executable.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "hwy/targets.h"
#include "xla/base/options.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/team.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/gpu/launch_thunk.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/lockstep.h"
#include "xla/runtime/memory_plan.h"
#include "xla/runtime/program_text.h"
#include "xla/runtime/thunk_sequence.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln {
namespace {

// FFTs and sorts choose their instructions once for the whole process, so only the environment can cap them.
absl::Status CapLibraryRoutines() {
  KILN_ASSIGN_OR_RETURN(const Options options, Options::FromEnvironment());
  const std::string isa = absl::AsciiStrToUpper(options.cpu_max_isa);
  // The newer a target, the lower its bit.
  if (isa == "AVX2") hwy::DisableTargets(HWY_AVX2 - 1);
  if (isa == "AVX" || isa == "SSE4_2") hwy::DisableTargets(HWY_SSE4 - 1);
  return absl::OkStatus();
}

absl::Status CheckTarget(const proto::Program& program, const Device& device) {
  const std::string &wanted = program.target(), &present = device.description().target;
  // NVIDIA's driver compiles PTX for later GPUs too, and refuses what it cannot run.
  if (wanted == present || (device.platform() == "cuda" && PlatformOfTarget(wanted) == "cuda")) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat(program.name(), " was compiled for ", wanted.empty() ? "the CPU" : wanted,
                   ", and cannot run on ", present.empty() ? "the CPU" : present));
}

FloatControl FloatControlOf(const proto::Program& program) {
  return program.keeps_subnormals() ? FloatControl::kProgramWithSubnormals : FloatControl::kProgram;
}

// A cancelled run may fail in other ways first, as when Ctrl-C reaches one of its callbacks.
[[gnu::cold]] absl::Status Explain(absl::Status error, const proto::Program& program,
                                   const RunContext& context) {
  return context.cancelled != 0 ? RunCancelled() : WithLargestBuffers(std::move(error), program);
}

}  // namespace

struct Executable::Loaded {
  std::unique_ptr<LoadedCode> code;
  std::unique_ptr<Profile> profile;
  MemoryPlan memory;
  Device* device = nullptr;
  ThunkSequence thunks;
  std::unique_ptr<Lockstep> lockstep;  // In place of `thunks`, in a program for several devices.
};

Executable::Executable(Artifact artifact)
    : artifact_(std::move(artifact)), loaded_(std::make_unique<Loaded>()) {}

Executable::~Executable() = default;

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(Artifact artifact) {
  return Load(std::move(artifact), HostDevice());
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(Artifact artifact, Device& device) {
  static const absl::NoDestructor<absl::Status> capped(CapLibraryRoutines());
  KILN_RETURN_IF_ERROR(*capped);
  KILN_RETURN_IF_ERROR(CheckTarget(artifact.program, device));
  std::unique_ptr<Executable> executable(new Executable(std::move(artifact)));
  ThunkLoader loader{.artifact = executable->artifact_, .gpu = device.is_host() ? nullptr : &device};
  const proto::Program& program = loader.program;
  Loaded& loaded = *executable->loaded_;
  absl::StatusOr<MemoryPlan> memory = MemoryPlan::Of(loader.artifact, loader.gpu);
  if (!memory.ok()) return WithLargestBuffers(memory.status(), program);
  loaded.memory = *std::move(memory);
  std::vector<std::shared_ptr<const Kernel>> preloaded;
  if (!device.is_host()) {
    KILN_ASSIGN_OR_RETURN(preloaded, PreloadModules(program, loader.artifact.objects, device));
  } else {
    const std::vector<std::string> cpu_features(program.cpu_features().begin(), program.cpu_features().end());
    KILN_ASSIGN_OR_RETURN(loaded.code, LoadedCode::Load(loader.artifact.objects, cpu_features));
  }
  if (Profile::IsRequested()) loaded.profile = std::make_unique<Profile>(program.name());
  loader.code = loaded.code.get();
  loader.profile = loaded.profile.get();
  KILN_RETURN_IF_ERROR(device.MakeCurrent());
  loaded.device = &device;
  if (Lockstep::IsNeededBy(program)) {
    KILN_ASSIGN_OR_RETURN(loaded.lockstep, Lockstep::Make(loader));
  } else {
    KILN_ASSIGN_OR_RETURN(loaded.thunks, ThunkSequence::Make(program.thunks(), loader));
  }
  loaded.memory.Reserve(loader.argument_count, loader.spare_size);
  executable->calls_host_ = loader.calls_host;
  return executable;
}

absl::Status Executable::Run(absl::Span<void* const> parameters, absl::Span<void* const> results,
                             const RunContext& context) const {
  if (loaded_->lockstep != nullptr) {
    KILN_ASSIGN_OR_RETURN(const std::shared_ptr<Team> alone,
                          Team::Create({{.device = loaded_->device}}, nullptr));
    return RunTogether({{this, parameters, results, &context}}, *alone);
  }
  const ScopedFloatControl float_control(FloatControlOf(artifact_.program));
  absl::Status status = CatchingOutOfMemory([&] {
    RunFrame frame(loaded_->memory, context, float_control.previous());
    KILN_RETURN_IF_ERROR(frame.Start(parameters, results));
    return loaded_->thunks.Execute(frame.state());
  });
  if (status.ok()) return absl::OkStatus();
  return Explain(std::move(status), artifact_.program, context);
}

absl::Status Executable::RunTogether(absl::Span<const DeviceRun> runs, Team& team) {
  const auto has_lockstep = [](const DeviceRun& run) { return run.executable->loaded_->lockstep != nullptr; };
  KILN_REQUIRE(!runs.empty() && std::ranges::all_of(runs, has_lockstep),
               "Only a program for several devices runs on a team");
  const proto::Program& program = runs[0].executable->artifact_.program;
  const ScopedFloatControl float_control(FloatControlOf(program));
  // An array ends from its back, as frames must.
  const auto frames = std::make_unique<std::optional<RunFrame>[]>(runs.size());
  absl::InlinedVector<Lockstep::Runner, 8> runners;
  for (const DeviceRun& run : runs) {
    const Loaded& loaded = *run.executable->loaded_;
    RunFrame& frame = frames[runners.size()].emplace(loaded.memory, *run.context, float_control.previous());
    if (const absl::Status status = frame.Start(run.parameters, run.results); !status.ok()) {
      team.Abandon(status);
      return Explain(status, program, *run.context);
    }
    runners.push_back({loaded.lockstep.get(), &frame.state()});
  }
  absl::Status status = Lockstep::Execute(runners, team);
  return status.ok() ? status : Explain(std::move(status), program, *runs[0].context);
}

}  // namespace kiln
