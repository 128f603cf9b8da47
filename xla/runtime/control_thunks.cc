#include "xla/runtime/control_thunks.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/kernel_thunks.h"

namespace kiln {
namespace {

class WhileThunk final : public Thunk {
 public:
  WhileThunk(const proto::Thunk& thunk, const proto::Program& program, ThunkSequence condition,
             ThunkSequence body)
      : condition_(std::move(condition)),
        body_(std::move(body)),
        predicate_(thunk.inputs(0)),
        swapped_(thunk.outputs().begin(), thunk.outputs().end()) {
    for (int i = 0; i < thunk.loop().swapped_results(); ++i) {
      result_sizes_.push_back(program.buffers(swapped_[i]).size());
    }
  }

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    const absl::InlinedVector<void*, 32> homes(buffers + 1, buffers + 1 + swapped_.size());
    while (true) {
      KILN_RETURN_IF_ERROR(condition_.Execute(run));
      if (*static_cast<const uint8_t*>(run.addresses[predicate_]) == 0) break;
      KILN_RETURN_IF_ERROR(body_.Execute(run));
    }
    for (size_t i = 0; i < result_sizes_.size(); ++i) {
      BringHome(i, static_cast<char*>(homes[i]), run.addresses);
    }
    for (size_t i = 0; i < swapped_.size(); ++i) run.addresses[swapped_[i]] = homes[i];
    return absl::OkStatus();
  }

 private:
  // Moves a result's contents to `home`. A later result whose contents are there changes places with it.
  void BringHome(size_t result, char* home, void** addresses) const {
    char* const current = static_cast<char*>(addresses[swapped_[result]]);
    if (current == home) return;
    for (size_t later = result + 1; later < result_sizes_.size(); ++later) {
      if (addresses[swapped_[later]] == home && result_sizes_[later] > 0) {
        std::swap_ranges(current, current + result_sizes_[result], home);
        addresses[swapped_[later]] = current;
        return;
      }
    }
    CopyBytes(current, home, result_sizes_[result]);
  }

  const ThunkSequence condition_, body_;
  const int32_t predicate_;
  const std::vector<int32_t> swapped_;
  std::vector<int64_t> result_sizes_;  // Of the first of `swapped_`, whose contents outlive the loop.
};

class ConditionalThunk final : public Thunk {
 public:
  explicit ConditionalThunk(std::vector<ThunkSequence> branches) : branches_(std::move(branches)) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    uint32_t number;  // Unsigned, so that a negative one is too large.
    std::memcpy(&number, buffers[0], sizeof number);
    return branches_[std::min<size_t>(number, branches_.size() - 1)].Execute(run);
  }

 private:
  const std::vector<ThunkSequence> branches_;
};

class ConcurrentThunk final : public Thunk {
 public:
  ConcurrentThunk(std::vector<ThunkSequence> lanes, int argument_count)
      : lanes_(std::move(lanes)), argument_count_(argument_count) {}

  absl::Status Execute(void* const*, RunState& run) const override {
    absl::InlinedVector<absl::Status, 16> statuses(lanes_.size());
    ParallelFor(std::ssize(lanes_), [&](int64_t lane) {
      absl::InlinedVector<void*, 32> arguments(argument_count_);
      RunState own = run;
      own.arguments = arguments.data();
      statuses[lane] = lanes_[lane].Execute(own);
    });
    for (const absl::Status& status : statuses) KILN_RETURN_IF_ERROR(status);
    return absl::OkStatus();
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

absl::StatusOr<std::unique_ptr<Thunk>> MakeWhileThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  if (!HasOneInputOfSize(thunk, loader.program, 1) || thunk.loop().swapped_results() > thunk.outputs_size()) {
    return InvalidArgument("A loop needs a pred as its input, and an output for each swapped result");
  }
  KILN_ASSIGN_OR_RETURN(ThunkSequence condition, ThunkSequence::Make(thunk.loop().condition(), loader));
  KILN_ASSIGN_OR_RETURN(ThunkSequence body, ThunkSequence::Make(thunk.loop().body(), loader));
  return std::make_unique<WhileThunk>(thunk, loader.program, std::move(condition), std::move(body));
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeConditionalThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  if (!HasOneInputOfSize(thunk, loader.program, sizeof(int32_t)) || thunk.conditional().branches().empty()) {
    return InvalidArgument("A conditional needs an s32 as its input, and a branch");
  }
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
