#include "xla/runtime/executable.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "hwy/targets.h"
#include "xla/base/arithmetic.h"
#include "xla/base/options.h"
#include "xla/base/status.h"
#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/kernel_thunks.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/thunk_sequence.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln {
namespace {

// An arena up to this size comes from the thread's scratch memory, which takes no lock.
constexpr int64_t kSmallArenaSize = 64 << 10;

// A buffer's address is an offset from one of a run's bases: null for a constant, whose address is known at
// load time, then the arena, each parameter and each result.
enum Base : int32_t { kNull, kArena, kFirstParameter };
struct Place {
  int32_t base;
  intptr_t offset;
};

struct AliasedResult {
  int32_t parameter, result;
  int64_t size;
};

absl::StatusOr<int64_t> SizeOf(const google::protobuf::RepeatedPtrField<proto::Shape>& shapes,
                               int32_t position) {
  if (position < 0 || position >= shapes.size()) {
    return InvalidArgument("The program has no parameter or result ", position);
  }
  KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(shapes[position]));
  return shape.byte_size();
}

absl::StatusOr<Place> PlaceOf(const proto::Buffer& buffer, const Artifact& artifact) {
  const proto::Program& program = artifact.program;
  Place place;
  int64_t room = -1;
  if (buffer.has_parameter()) {
    KILN_ASSIGN_OR_RETURN(room, SizeOf(program.parameters(), buffer.parameter()));
    place = {kFirstParameter + buffer.parameter(), 0};
  } else if (buffer.has_result()) {
    KILN_ASSIGN_OR_RETURN(room, SizeOf(program.results(), buffer.result()));
    place = {kFirstParameter + program.parameters_size() + buffer.result(), 0};
  } else if (buffer.has_constant() && static_cast<size_t>(buffer.constant()) < artifact.constants.size()) {
    const absl::Span<const std::byte> bytes = artifact.constants[buffer.constant()].bytes();
    room = bytes.size();
    place = {kNull, reinterpret_cast<intptr_t>(bytes.data())};
  } else if (buffer.has_arena_offset() && buffer.arena_offset() >= 0) {
    room = program.arena_size() - buffer.arena_offset();
    place = {kArena, buffer.arena_offset()};
  }
  if (buffer.size() < 0 || buffer.size() > room) {
    return InvalidArgument("A buffer of ", buffer.size(), " bytes lies outside the program's memory");
  }
  return place;
}

absl::StatusOr<AliasedResult> AliasedResultOf(const proto::Alias& alias, const proto::Program& program) {
  KILN_ASSIGN_OR_RETURN(const int64_t parameter_size, SizeOf(program.parameters(), alias.parameter()));
  KILN_ASSIGN_OR_RETURN(const int64_t result_size, SizeOf(program.results(), alias.result()));
  if (parameter_size != result_size) {
    return InvalidArgument("Result ", alias.result(), " aliases a parameter of another size");
  }
  return AliasedResult{alias.parameter(), alias.result(), result_size};
}

// FFTs and sorts choose their instructions once for the whole process, so only the environment can cap them.
absl::Status CapLibraryRoutines() {
  KILN_ASSIGN_OR_RETURN(const Options options, Options::FromEnvironment());
  const std::string isa = absl::AsciiStrToUpper(options.cpu_max_isa);
  // The newer a target, the lower its bit.
  if (isa == "AVX2") hwy::DisableTargets(HWY_AVX2 - 1);
  if (isa == "AVX" || isa == "SSE4_2") hwy::DisableTargets(HWY_SSE4 - 1);
  return absl::OkStatus();
}

}  // namespace

struct Executable::Loaded {
  std::unique_ptr<LoadedCode> code;
  std::unique_ptr<Profile> profile;
  ThunkSequence thunks;
  std::vector<Place> places;  // Of each buffer.
  std::vector<AliasedResult> aliased_results;
  int argument_count = 0;
};

Executable::Executable(Artifact artifact)
    : artifact_(std::move(artifact)), loaded_(std::make_unique<Loaded>()) {}

Executable::~Executable() = default;

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(Artifact artifact) {
  static const absl::NoDestructor<absl::Status> capped(CapLibraryRoutines());
  KILN_RETURN_IF_ERROR(*capped);
  std::unique_ptr<Executable> executable(new Executable(std::move(artifact)));
  const proto::Program& program = executable->artifact_.program;
  Loaded& loaded = *executable->loaded_;
  if (program.arena_size() < 0) return InvalidArgument("The program's arena has a negative size");
  for (const proto::Buffer& buffer : program.buffers()) {
    KILN_ASSIGN_OR_RETURN(loaded.places.emplace_back(), PlaceOf(buffer, executable->artifact_));
  }
  for (const proto::Alias& alias : program.aliases()) {
    KILN_ASSIGN_OR_RETURN(loaded.aliased_results.emplace_back(), AliasedResultOf(alias, program));
  }
  const std::vector<std::string> cpu_features(program.cpu_features().begin(), program.cpu_features().end());
  KILN_ASSIGN_OR_RETURN(loaded.code, LoadedCode::Load(executable->artifact_.objects, cpu_features));
  if (Profile::IsRequested()) loaded.profile = std::make_unique<Profile>(program.name());
  ThunkLoader loader{program, *loaded.code, loaded.profile.get()};
  KILN_ASSIGN_OR_RETURN(loaded.thunks, ThunkSequence::Make(program.thunks(), loader));
  loaded.argument_count = loader.argument_count;
  executable->calls_host_ = loader.calls_host;
  return executable;
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(Artifact artifact, Device& device) {
  KILN_REQUIRE(device.is_host(), "GPU programs do not load");
  return Load(std::move(artifact));
}

absl::Status Executable::Run(absl::Span<void* const> parameters, absl::Span<void* const> results,
                             const RunContext& context) const {
  const proto::Program& program = artifact_.program;
  if (parameters.size() != program.parameters_size() || results.size() != program.results_size()) {
    return InvalidArgument(program.name(), " has ", program.parameters_size(), " parameters and ",
                           program.results_size(), " results, but was given ", parameters.size(), " and ",
                           results.size());
  }

  const std::vector<Place>& places = loaded_->places;
  const int64_t base_count = kFirstParameter + parameters.size() + results.size();
  const int64_t tables_size =
      RoundUp((base_count + places.size() + loaded_->argument_count) * sizeof(void*), kBufferAlignment);
  const bool arena_is_small = program.arena_size() <= kSmallArenaSize;
  const Scratch scratch(tables_size + (arena_is_small ? program.arena_size() : 0));
  if (scratch.data() == nullptr) return absl::ResourceExhaustedError("Out of memory for a run's tables");
  DeviceMemory large_arena;
  if (!arena_is_small) {
    KILN_ASSIGN_OR_RETURN(large_arena, HostDevice().memory().Allocate(program.arena_size()));
  }

  void** const bases = scratch.data<void*>();
  bases[kNull] = nullptr;
  bases[kArena] = arena_is_small ? scratch.data<char>() + tables_size : large_arena.get();
  void** const addresses =
      std::ranges::copy(results, std::ranges::copy(parameters, bases + kFirstParameter).out).out;
  for (size_t i = 0; i < places.size(); ++i) {
    addresses[i] =
        reinterpret_cast<void*>(reinterpret_cast<intptr_t>(bases[places[i].base]) + places[i].offset);
  }
  for (const AliasedResult& alias : loaded_->aliased_results) {
    CopyBytes(parameters[alias.parameter], results[alias.result], alias.size);
  }

  const ScopedFloatControl float_control(program.keeps_subnormals() ? FloatControl::kProgramWithSubnormals
                                                                    : FloatControl::kProgram);
  RunState run{context, addresses, addresses + places.size(), float_control.previous()};
  return loaded_->thunks.Execute(run);
}

}  // namespace kiln
