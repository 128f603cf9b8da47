// Where a program's buffers are, and the tables in which one run finds them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.h"
#include "xla/runtime/checked_mode.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/thunk.h"
#include "xla/stream_executor/memory_pool.h"

namespace kiln {

class MemoryPlan {
 public:
  // Checks every buffer and alias, and copies the constants to `gpu` unless that is null. The artifact must
  // outlive the plan.
  static absl::StatusOr<MemoryPlan> Of(const Artifact& artifact, Device* gpu);

  // Makes room for what the thunks turned out to need: RunState's `arguments` and `spare`.
  void Reserve(int argument_count, int64_t spare_size);

 private:
  friend class RunFrame;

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

  absl::StatusOr<Place> PlaceOf(const proto::Buffer& buffer, const Artifact& artifact) const;

  const proto::Program* program_ = nullptr;
  Device* gpu_ = nullptr;
  std::vector<std::shared_ptr<void>> gpu_constants_;
  std::vector<Place> places_;  // Of each buffer.
  std::vector<AliasedResult> aliased_results_;
  int64_t tables_size_ = 0;
  int64_t arena_size_ = 0;  // With the spare memory, which is at its end.
  int64_t spare_offset_ = 0;
  bool arena_is_scratch_ = false;
  bool is_checked_ = false;
};

// One run on one device: its memory, and its exposure to Ctrl-C. A thread's frames must end in the reverse of
// the order that they began.
class RunFrame {
 public:
  // `caller_float_control` is what the thread had before the run set its own.
  RunFrame(const MemoryPlan& plan, const RunContext& context, FloatControl caller_float_control);

  // Finds every buffer's address, and gives aliased results their first contents.
  absl::Status Start(absl::Span<void* const> parameters, absl::Span<void* const> results);
  RunState& state() { return state_; }

 private:
  absl::StatusOr<char*> AllocateArena();

  const MemoryPlan& plan_;
  InterruptScope interrupt_scope_;
  const Scratch scratch_;
  DeviceMemory arena_;
  std::unique_ptr<CheckedBuffers> checked_;
  RunState state_;
};

}  // namespace kiln
