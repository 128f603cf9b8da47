#include "xla/runtime/control_thunks.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/runtime/buffer_access.h"
#include "xla/runtime/gpu/graph_thunk.h"

namespace kiln {
namespace {

class WhileThunk final : public Thunk {
 public:
  WhileThunk(const proto::Thunk& thunk, LoopControl control, ThunkSequence condition, ThunkSequence body)
      : control_(std::move(control)),
        condition_(std::move(condition)),
        body_(std::move(body)),
        trip_count_(thunk.loop().trip_count()),
        can_be_captured_(trip_count_ > 0 && body_.CanBeCaptured() &&
                         CommandCount(thunk) <= kMostLoopCommands) {}

  absl::Status Execute(void* const*, RunState& run) const override {
    const LoopControl::Homes homes = control_.Enter(run);
    for (int64_t trip = 0; trip < trip_count_; ++trip) KILN_RETURN_IF_ERROR(body_.Execute(run));
    while (trip_count_ <= 0) {
      KILN_RETURN_IF_ERROR(condition_.Execute(run));
      KILN_ASSIGN_OR_RETURN(const bool continues, control_.Continues(run));
      if (!continues) break;
      KILN_RETURN_IF_ERROR(body_.Execute(run));
    }
    return control_.Leave(homes, run);
  }
  bool CanBeCaptured() const override { return can_be_captured_; }

 private:
  const LoopControl control_;
  const ThunkSequence condition_, body_;
  const int64_t trip_count_;
  const bool can_be_captured_;
};

class ConditionalThunk final : public Thunk {
 public:
  explicit ConditionalThunk(std::vector<ThunkSequence> branches) : branches_(std::move(branches)) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    KILN_ASSIGN_OR_RETURN(const size_t branch, ReadBranch(buffers[0], branches_.size(), run));
    return branches_[branch].Execute(run);
  }

 private:
  const std::vector<ThunkSequence> branches_;
};

class ConcurrentThunk final : public Thunk {
 public:
  ConcurrentThunk(std::vector<ThunkSequence> lanes, int argument_count)
      : lanes_(std::move(lanes)), argument_count_(argument_count) {}

  absl::Status Execute(void* const*, RunState& run) const override {
    return TryInParallel(std::ssize(lanes_), [&](int64_t lane) {
      absl::InlinedVector<void*, 32> arguments(argument_count_);
      RunState own = run;
      own.arguments = arguments.data();
      return lanes_[lane].Execute(own);
    });
  }

 private:
  const std::vector<ThunkSequence> lanes_;
  const int argument_count_;
};

class SwapThunk final : public Thunk {
 public:
  SwapThunk(int32_t first, int32_t second) : first_(first), second_(second) {}

  absl::Status Execute(void* const*, RunState& run) const override {
    std::swap(run.addresses[first_], run.addresses[second_]);
    return absl::OkStatus();
  }
  bool CanBeCaptured() const override { return true; }

 private:
  const int32_t first_, second_;
};

absl::StatusOr<std::vector<ThunkSequence>> MakeSequences(
    const google::protobuf::RepeatedPtrField<proto::ThunkList>& lists, ThunkLoader& loader) {
  std::vector<ThunkSequence> sequences;
  for (const proto::ThunkList& list : lists) {
    KILN_ASSIGN_OR_RETURN(sequences.emplace_back(), ThunkSequence::Make(list.thunks(), loader));
  }
  return sequences;
}

bool HasOneInputOfSize(const proto::Thunk& thunk, const proto::Program& program, int64_t size) {
  return thunk.inputs_size() == 1 && program.buffers(thunk.inputs(0)).size() == size;
}

}  // namespace

absl::StatusOr<LoopControl> LoopControl::Of(const proto::Thunk& thunk, ThunkLoader& loader) {
  if (!HasOneInputOfSize(thunk, loader.program, 1) || thunk.loop().swapped_results() > thunk.outputs_size()) {
    return InvalidArgument("A loop needs a pred as its input, and an output for each swapped result");
  }
  LoopControl control;
  control.predicate_ = thunk.inputs(0);
  control.swapped_.assign(thunk.outputs().begin(), thunk.outputs().end());
  absl::flat_hash_set<int64_t> sizes;
  for (int i = 0; i < thunk.loop().swapped_results(); ++i) {
    const int64_t size = control.result_sizes_.emplace_back(loader.program.buffers(thunk.outputs(i)).size());
    // Only results of one size can end up in each other's places.
    if (loader.gpu != nullptr && !sizes.insert(size).second) {
      loader.spare_size = std::max(loader.spare_size, std::min(size, kLargestSpareSize));
    }
  }
  return control;
}

LoopControl::Homes LoopControl::Enter(const RunState& run) const {
  Homes homes(swapped_.size());
  for (size_t i = 0; i < swapped_.size(); ++i) homes[i] = run.addresses[swapped_[i]];
  return homes;
}

absl::StatusOr<bool> LoopControl::Continues(RunState& run) const {
  uint8_t predicate;
  KILN_RETURN_IF_ERROR(ReadBuffer(run.addresses[predicate_], &predicate, sizeof predicate, run));
  return predicate != 0;
}

absl::Status LoopControl::Leave(const Homes& homes, RunState& run) const {
  for (size_t i = 0; i < result_sizes_.size(); ++i) KILN_RETURN_IF_ERROR(BringHome(i, homes[i], run));
  for (size_t i = 0; i < swapped_.size(); ++i) run.addresses[swapped_[i]] = homes[i];
  return absl::OkStatus();
}

// Moves a result's contents to `home`. A later result whose contents are there changes places with it.
absl::Status LoopControl::BringHome(size_t result, void* home, RunState& run) const {
  void* const current = run.addresses[swapped_[result]];
  if (current == home) return absl::OkStatus();
  for (size_t later = result + 1; later < result_sizes_.size(); ++later) {
    if (run.addresses[swapped_[later]] == home && result_sizes_[later] > 0) {
      run.addresses[swapped_[later]] = current;
      return ExchangeBuffers(current, home, result_sizes_[result], run);
    }
  }
  return CopyBuffer(current, home, result_sizes_[result], run);
}

absl::StatusOr<size_t> ReadBranch(const void* selector, size_t count, RunState& run) {
  uint32_t number;  // Unsigned, so that a negative one is too large.
  KILN_RETURN_IF_ERROR(ReadBuffer(selector, &number, sizeof number, run));
  return std::min<size_t>(number, count - 1);
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeWhileThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  KILN_ASSIGN_OR_RETURN(LoopControl control, LoopControl::Of(thunk, loader));
  KILN_ASSIGN_OR_RETURN(ThunkSequence condition, ThunkSequence::Make(thunk.loop().condition(), loader));
  KILN_ASSIGN_OR_RETURN(ThunkSequence body, ThunkSequence::Make(thunk.loop().body(), loader));
  return std::make_unique<WhileThunk>(thunk, std::move(control), std::move(condition), std::move(body));
}

absl::Status CheckConditional(const proto::Thunk& thunk, const proto::Program& program) {
  KILN_REQUIRE(HasOneInputOfSize(thunk, program, sizeof(int32_t)) && !thunk.conditional().branches().empty(),
               "A conditional needs an s32 as its input, and a branch");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeConditionalThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  KILN_RETURN_IF_ERROR(CheckConditional(thunk, loader.program));
  KILN_ASSIGN_OR_RETURN(auto branches, MakeSequences(thunk.conditional().branches(), loader));
  return std::make_unique<ConditionalThunk>(std::move(branches));
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeConcurrentThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  KILN_ASSIGN_OR_RETURN(auto lanes, MakeSequences(thunk.concurrent().lanes(), loader));
  return std::make_unique<ConcurrentThunk>(std::move(lanes), loader.argument_count);
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeSwapThunk(const proto::Thunk& thunk,
                                                     const proto::Program& program) {
  if (thunk.outputs_size() != 2 ||
      program.buffers(thunk.outputs(0)).size() != program.buffers(thunk.outputs(1)).size()) {
    return InvalidArgument("A swap needs two outputs of one size");
  }
  return std::make_unique<SwapThunk>(thunk.outputs(0), thunk.outputs(1));
}

}  // namespace kiln
