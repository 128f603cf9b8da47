#include "xla/runtime/thunk_sequence.h"

#include <algorithm>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/checked_mode.h"
#include "xla/runtime/gpu/graph_thunk.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/make_thunk.h"
#include "xla/runtime/timed_thunk.h"

namespace kiln {
namespace {

absl::StatusOr<std::unique_ptr<Thunk>> Load(const proto::Thunk& message, ThunkLoader& loader) {
  KILN_RETURN_IF_ERROR(AdmitBuffers(message, loader));
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Thunk> thunk, MakeThunk(message, loader));
  return Observed(std::move(thunk), message, loader);
}

bool DeservesGraph(ThunkSequence::Messages messages, const ThunkLoader& loader) {
  const int32_t smallest = loader.program.gpu().smallest_graph();
  if (loader.gpu == nullptr || smallest <= 0) return false;
  int64_t commands = 0;
  for (const proto::Thunk* message : messages) commands += CommandCount(*message);
  return commands >= smallest;
}

}  // namespace

absl::Status AdmitBuffers(const proto::Thunk& message, ThunkLoader& loader) {
  for (const auto* buffers : {&message.inputs(), &message.outputs()}) {
    for (const int32_t buffer : *buffers) {
      KILN_REQUIRE(buffer >= 0 && buffer < loader.program.buffers_size(), "The program has no buffer ",
                   buffer);
    }
  }
  loader.argument_count = std::max(loader.argument_count, message.inputs_size() + message.outputs_size());
  return absl::OkStatus();
}

std::unique_ptr<Thunk> Observed(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                                const ThunkLoader& loader) {
  if (loader.gpu == nullptr && IsCheckedMode()) thunk = Checked(std::move(thunk), message, loader.program);
  return Timed(std::move(thunk), message, loader.program, loader.profile);
}

absl::Status WithOrigin(const absl::Status& error, std::string_view origin) {
  if (origin.empty()) return error;
  return absl::Status(error.code(), absl::StrCat(error.message(), "\n  in ", origin));
}

absl::StatusOr<ThunkSequence> ThunkSequence::Make(Messages thunks, ThunkLoader& loader) {
  ThunkSequence sequence;
  std::vector<std::unique_ptr<Thunk>> made(thunks.size());
  size_t stretch = 0;  // The first of the latest thunks that can all be captured.
  for (size_t i = 0; i < thunks.size(); ++i) {
    absl::StatusOr<std::unique_ptr<Thunk>> thunk = Load(*thunks[i], loader);
    if (!thunk.ok()) return WithOrigin(thunk.status(), thunks[i]->origin());
    made[i] = *std::move(thunk);
    if (made[i]->CanBeCaptured()) continue;
    sequence.AppendStretch(thunks.subspan(stretch, i - stretch), made.data() + stretch, loader);
    sequence.Append(std::move(made[i]), *thunks[i]);
    stretch = i + 1;
  }
  sequence.AppendStretch(thunks.subspan(stretch), made.data() + stretch, loader);
  return sequence;
}

void ThunkSequence::Append(std::unique_ptr<Thunk> thunk, const proto::Thunk& message) {
  buffers_.insert(buffers_.end(), message.inputs().begin(), message.inputs().end());
  buffers_.insert(buffers_.end(), message.outputs().begin(), message.outputs().end());
  steps_.push_back({std::move(thunk), message.inputs_size() + message.outputs_size(), message.origin()});
}

void ThunkSequence::AppendStretch(Messages messages, std::unique_ptr<Thunk>* thunks,
                                  const ThunkLoader& loader) {
  const bool is_graph = DeservesGraph(messages, loader);
  ThunkSequence graph;
  for (const proto::Thunk* message : messages) {
    (is_graph ? graph : *this).Append(std::move(*thunks++), *message);
  }
  if (!is_graph) return;
  auto execute = [graph = std::move(graph)](RunState& run) { return graph.Execute(run); };
  steps_.push_back({MakeGraphThunk(messages, std::move(execute)), 0, ""});
}

bool ThunkSequence::CanBeCaptured() const {
  return std::ranges::all_of(steps_, [](const Step& step) { return step.thunk->CanBeCaptured(); });
}

absl::Status ThunkSequence::Execute(RunState& run) const {
  void* const* const addresses = run.addresses;
  void** const arguments = run.arguments;
  const int32_t* next_buffer = buffers_.data();
  for (const Step& step : steps_) {
    if (IsCancelled(run)) break;
    for (int i = 0; i < step.buffer_count; ++i) arguments[i] = addresses[*next_buffer++];
    if (const absl::Status status = step.thunk->Execute(arguments, run); !status.ok()) {
      return WithOrigin(status, step.origin);
    }
  }
  return IsCancelled(run) ? RunCancelled() : absl::OkStatus();
}

}  // namespace kiln
