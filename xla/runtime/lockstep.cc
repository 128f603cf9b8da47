#include "xla/runtime/lockstep.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/collectives/calls.h"
#include "xla/runtime/collectives/sharing.h"
#include "xla/runtime/collectives/team.h"
#include "xla/runtime/interrupts.h"

namespace kiln {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;
template <typename T>
using List = absl::InlinedVector<T, 8>;

bool Communicates(const Thunks& thunks);
bool Communicates(const proto::Thunk& thunk) {
  return thunk.has_collective() || Communicates(thunk.loop().condition()) ||
         Communicates(thunk.loop().body()) ||
         std::ranges::any_of(thunk.conditional().branches(),
                             [](const proto::ThunkList& branch) { return Communicates(branch.thunks()); });
}
bool Communicates(const Thunks& thunks) {
  return std::ranges::any_of(thunks, [](const proto::Thunk& thunk) { return Communicates(thunk); });
}

// Lets a collective appear in profiles and traces as any thunk does. Its one "buffer" is the work to do.
class Envoy final : public Thunk {
 public:
  using Work = absl::FunctionRef<absl::Status()>;
  absl::Status Execute(void* const* buffers, RunState&) const override {
    return (*static_cast<Work*>(buffers[0]))();
  }
};

}  // namespace

struct Lockstep::Node {
  const proto::Thunk* message = nullptr;  // Null for a stretch without collectives.
  ThunkSequence stretch;
  bool is_parallel = false;  // The devices run the stretch side by side.
  collectives::Operation operation;
  std::unique_ptr<Thunk> envoy;
  LoopControl loop;
  std::vector<Block> blocks;  // A loop's condition and body, or the branches.
};

class Lockstep::Execution {
 public:
  using Runners = absl::Span<const Runner>;

  Execution(const Lockstep& program, Team& team) : program_(program), team_(team) {}

  absl::Status Run(Runners runners) {
    if (program_.operations_.empty()) return Run(program_.entry_, runners);
    for (const TeamMember& member : team_.members()) participants_.push_back({member});
    for (const Runner& runner : runners) ParticipantOf(runner).stream = runner.run->stream;
    const int64_t seconds = program_.program_.collective_timeout_seconds();
    const collectives::RunTerms terms{program_.program_.fingerprint(), program_.operations_,
                                      seconds > 0 ? absl::Seconds(seconds) : absl::InfiniteDuration(),
                                      &runners[0].run->context.cancelled};
    KILN_ASSIGN_OR_RETURN(communicator_, team_.Connect(terms, participants_));
    return communicator_->Finish(CatchingOutOfMemory([&] { return Run(program_.entry_, runners); }));
  }

 private:
  collectives::Participant& ParticipantOf(const Runner& runner) {
    return participants_[runner.run->context.device_number];
  }

  static absl::Status MakeCurrent(const Runner& runner) {
    return runner.run->device != nullptr ? runner.run->device->MakeCurrent() : absl::OkStatus();
  }

  absl::Status Run(const Block& block, Runners runners) {
    if (runners.empty()) return absl::OkStatus();
    if (IsCancelled(*runners[0].run)) return RunCancelled();
    for (const int position : block) {
      const Node& node = *program_.nodes_[position];
      if (node.message == nullptr) {
        KILN_RETURN_IF_ERROR(RunStretch(position, runners));
        continue;
      }
      const absl::Status status = node.message->has_collective() ? RunCollective(node, runners)
                                  : node.message->has_loop()     ? RunLoop(node, runners)
                                                                 : RunBranches(node, runners);
      if (!status.ok()) return WithOrigin(status, node.message->origin());
    }
    return absl::OkStatus();
  }

  absl::Status RunStretch(int position, Runners runners) const {
    const auto run = [&](const Runner& runner) {
      KILN_RETURN_IF_ERROR(MakeCurrent(runner));
      return runner.program->nodes_[position]->stretch.Execute(*runner.run);
    };
    if (!program_.nodes_[position]->is_parallel) {
      for (const Runner& runner : runners) KILN_RETURN_IF_ERROR(run(runner));
      return absl::OkStatus();
    }
    return TryInParallel(std::ssize(runners), [&](int64_t i) { return run(runners[i]); });
  }

  absl::Status RunCollective(const Node& node, Runners runners) {
    const proto::Thunk& message = *node.message;
    for (const Runner& runner : runners) {
      void** argument = runner.run->arguments;
      for (const int32_t buffer : message.inputs()) *argument++ = runner.run->addresses[buffer];
      for (const int32_t buffer : message.outputs()) *argument++ = runner.run->addresses[buffer];
      ParticipantOf(runner).buffers = runner.run->arguments;
    }
    const auto perform = [&] {
      const proto::CollectiveThunk::Phase phase = message.collective().phase();
      if (phase != proto::CollectiveThunk::WAIT) {
        KILN_RETURN_IF_ERROR(collectives::StartOperation(node.operation, participants_, *communicator_));
      }
      return phase == proto::CollectiveThunk::START ? absl::OkStatus()
                                                    : communicator_->Wait(node.operation.transfer);
    };
    Envoy::Work work = perform;
    void* const errand = &work;
    KILN_RETURN_IF_ERROR(MakeCurrent(runners[0]));
    const absl::Status status = node.envoy->Execute(&errand, *runners[0].run);
    for (const Runner& runner : runners) ParticipantOf(runner).buffers = nullptr;
    return status;
  }

  absl::Status RunLoop(const Node& node, Runners runners) {
    std::vector<LoopControl::Homes> homes;
    for (const Runner& runner : runners) homes.push_back(node.loop.Enter(*runner.run));
    const int64_t trip_count = node.message->loop().trip_count();
    for (int64_t trip = 0; trip < trip_count; ++trip) KILN_RETURN_IF_ERROR(Run(node.blocks[1], runners));
    for (List<Runner> inside(runners.begin(), runners.end()); trip_count <= 0 && !inside.empty();) {
      KILN_RETURN_IF_ERROR(Run(node.blocks[0], inside));
      for (const Runner& runner : std::exchange(inside, {})) {
        KILN_ASSIGN_OR_RETURN(const bool continues, node.loop.Continues(*runner.run));
        if (continues) inside.push_back(runner);
      }
      KILN_RETURN_IF_ERROR(Run(node.blocks[1], inside));
    }
    for (size_t i = 0; i < runners.size(); ++i) {
      KILN_RETURN_IF_ERROR(node.loop.Leave(homes[i], *runners[i].run));
    }
    return absl::OkStatus();
  }

  absl::Status RunBranches(const Node& node, Runners runners) {
    std::vector<List<Runner>> takers(node.blocks.size());
    for (const Runner& runner : runners) {
      const void* const selector = runner.run->addresses[node.message->inputs(0)];
      KILN_ASSIGN_OR_RETURN(const size_t branch, ReadBranch(selector, takers.size(), *runner.run));
      takers[branch].push_back(runner);
    }
    for (size_t i = 0; i < takers.size(); ++i) KILN_RETURN_IF_ERROR(Run(node.blocks[i], takers[i]));
    return absl::OkStatus();
  }

  const Lockstep& program_;
  Team& team_;
  List<collectives::Participant> participants_;  // By device number.
  std::unique_ptr<collectives::Communicator> communicator_;
};

Lockstep::Lockstep(const proto::Program& program) : program_(program) {}
Lockstep::~Lockstep() = default;

bool Lockstep::IsNeededBy(const proto::Program& program) {
  return collectives::DeviceCount(program) > 1 || Communicates(program.thunks());
}

absl::StatusOr<std::unique_ptr<Lockstep>> Lockstep::Make(ThunkLoader& loader) {
  std::unique_ptr<Lockstep> lockstep(new Lockstep(loader.program));
  KILN_ASSIGN_OR_RETURN(lockstep->entry_, lockstep->AddBlock(loader.program.thunks(), loader));
  return lockstep;
}

absl::StatusOr<Lockstep::Block> Lockstep::AddBlock(const Thunks& thunks, ThunkLoader& loader) {
  const ThunkSequence::Messages messages(thunks.data(), thunks.size());
  Block block;
  size_t first = 0;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (!Communicates(*messages[i])) continue;
    KILN_RETURN_IF_ERROR(AddStretch(messages.subspan(first, i - first), loader, block));
    first = i + 1;
    block.push_back(static_cast<int>(nodes_.size()));
    const absl::Status status =
        Describe(*messages[i], loader, *nodes_.emplace_back(std::make_unique<Node>()));
    if (!status.ok()) return WithOrigin(status, messages[i]->origin());
  }
  KILN_RETURN_IF_ERROR(AddStretch(messages.subspan(first), loader, block));
  return block;
}

absl::Status Lockstep::AddStretch(ThunkSequence::Messages thunks, ThunkLoader& loader, Block& block) {
  if (thunks.empty()) return absl::OkStatus();
  block.push_back(static_cast<int>(nodes_.size()));
  Node& node = *nodes_.emplace_back(std::make_unique<Node>());
  const bool others_call_host = std::exchange(loader.calls_host, false);
  KILN_ASSIGN_OR_RETURN(node.stretch, ThunkSequence::Make(thunks, loader));
  // Callbacks stay on the caller's thread.
  node.is_parallel =
      !loader.calls_host && collectives::GainsFromRunningSideBySide(thunks, program_, ThreadCount());
  loader.calls_host |= others_call_host;
  return absl::OkStatus();
}

absl::Status Lockstep::Describe(const proto::Thunk& thunk, ThunkLoader& loader, Node& node) {
  KILN_RETURN_IF_ERROR(AdmitBuffers(thunk, loader));
  node.message = &thunk;
  List<const Thunks*> blocks;
  if (thunk.has_loop()) {
    KILN_ASSIGN_OR_RETURN(node.loop, LoopControl::Of(thunk, loader));
    blocks = {&thunk.loop().condition(), &thunk.loop().body()};
  } else if (thunk.has_conditional()) {
    KILN_RETURN_IF_ERROR(CheckConditional(thunk, program_));
    for (const proto::ThunkList& branch : thunk.conditional().branches()) blocks.push_back(&branch.thunks());
  } else {
    KILN_ASSIGN_OR_RETURN(node.operation, collectives::Operation::Make(thunk, program_));
    node.envoy = Observed(std::make_unique<Envoy>(), thunk, loader);
    node.operation.signature = program_.fingerprint() + operations_.size();
    if (thunk.collective().phase() != proto::CollectiveThunk::WAIT) operations_.push_back(&node.operation);
  }
  for (const Thunks* const thunks : blocks) {
    KILN_ASSIGN_OR_RETURN(node.blocks.emplace_back(), AddBlock(*thunks, loader));
  }
  return absl::OkStatus();
}

absl::Status Lockstep::Execute(absl::Span<const Runner> runners, Team& team) {
  const Lockstep& program = *runners[0].program;
  const absl::Span<const TeamMember> members = team.members();
  KILN_REQUIRE(members.size() == collectives::DeviceCount(program.program_), program.program_.name(),
               " is a program for ", collectives::DeviceCount(program.program_), " devices, not ",
               members.size());
  int previous = -1;
  for (const Runner& runner : runners) {
    const int number = runner.run->context.device_number;
    KILN_REQUIRE(number > std::exchange(previous, number) && number < members.size() &&
                     members[number].device != nullptr &&
                     runner.program->nodes_.size() == program.nodes_.size(),
                 "The runs are not those of one program on the team's local devices, in order");
  }
  return Execution(program, team).Run(runners);
}

}  // namespace kiln
