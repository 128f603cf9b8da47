// Ragged paged attention on the host, as a custom kernel.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/attention/worker.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/thunk.h"

namespace kiln::attention {
namespace {

constexpr int64_t kLeastCostPerThread = 200'000;  // A few microseconds.

class AttentionThunk final : public Thunk {
 public:
  explicit AttentionThunk(const AttentionProblem& problem) : layout_(problem) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    const bool updates = problem_.updates_cache;
    void* const* const results =
        buffers + 1 + (updates ? AttentionProblem::kNewValues : AttentionProblem::kSequenceCount);
    char* const out = static_cast<char*>(results[0]);
    char* const cache = static_cast<char*>(updates ? results[1] : buffers[AttentionProblem::kPages]);
    const Batch batch = Batch::Of(problem_, buffers);
    if (updates) UpdateCache(batch, buffers, cache);
    FillOtherRows(batch, out);

    const Plan plan(problem_, batch);
    const Scratch partials(plan.partial_rows * layout_.state_stride);
    const Arrays arrays{static_cast<const char*>(buffers[AttentionProblem::kQueries]),
                        cache,
                        out,
                        {partials.data<char>(), layout_.state_stride}};
    if (partials.data() == nullptr || !RunAll(plan, arrays, run.context)) {
      return absl::ResourceExhaustedError("Out of memory for the working arrays of paged attention");
    }
    if (plan.merges.empty() || run.context.cancelled != 0) return absl::OkStatus();
    const int64_t merges = std::ssize(plan.merges);
    ForEachRange(merges, plan.partial_rows * layout_.state_stride / merges, true,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) Merge(layout_, arrays, plan.merges[i]);
                 });
    return absl::OkStatus();
  }

 private:
  // Threads take the longest task that is left, so they end together however skewed the lengths.
  bool RunAll(const Plan& plan, const Arrays& arrays, const RunContext& context) const {
    std::atomic<size_t> next = 0;
    const auto claim = [&]() -> const Task* {
      const size_t index = next.fetch_add(1, std::memory_order_relaxed);
      return index < plan.tasks.size() && context.cancelled == 0 ? &plan.tasks[index] : nullptr;
    };
    std::atomic<bool> ok = true;
    ParallelFor(
        std::min<int64_t>({ThreadCount(), std::ssize(plan.tasks), 1 + plan.cost / kLeastCostPerThread}),
        [&](int64_t) {
          if (!RunTasks(layout_, arrays, plan.most_rows, claim)) ok = false;
        });
    return ok;
  }

  void UpdateCache(const Batch& batch, void* const* operands, char* cache) const {
    const int64_t size = layout_.head_size;
    for (const Sequence& sequence : batch.sequences) {
      ForEachRange(sequence.queries, layout_.token_size, true, [&](int64_t begin, int64_t end) {
        for (int64_t query = begin; query < end; ++query) {
          char* const token = cache + layout_.KeyOffset(sequence, sequence.Position(query));
          for (int64_t head = 0; head < 2 * problem_.kv_heads; ++head) {
            const auto* const heads =
                static_cast<const char*>(operands[AttentionProblem::kNewKeys + head % 2]);
            std::memcpy(token + head * size,
                        heads + ((sequence.first_token + query) * problem_.kv_heads + head / 2) * size, size);
          }
        }
      });
    }
  }

  void FillOtherRows(const Batch& batch, char* out) const {
    const int64_t size = problem_.query_heads * layout_.query_size;
    const int filler = batch.fault.ok() ? 0 : 0xff;  // All ones is a NaN of each type.
    int64_t token = 0;
    for (const Sequence& sequence : batch.sequences) {
      std::memset(out + token * size, filler, (sequence.first_token - token) * size);
      token = sequence.first_token + sequence.queries;
    }
    if (token < problem_.tokens) std::memset(out + token * size, filler, (problem_.tokens - token) * size);
  }

  const Layout layout_;
  const AttentionProblem& problem_ = layout_.problem;
};

absl::StatusOr<std::unique_ptr<Thunk>> MakeThunk(const KernelCall& call, Device*) {
  KILN_ASSIGN_OR_RETURN(const AttentionProblem problem, AttentionProblem::Of(call));
  KILN_REQUIRE(problem.pages_per_block > 0 && problem.queries_per_block > 0, "the call has no block sizes");
  return std::make_unique<AttentionThunk>(problem);
}

const bool kRegistered = [] {
  CustomKernel kernel = AttentionKernel({.default_keys = 256,
                                         .default_rows = 512,
                                         .candidate_keys = {64, 128, 256, 512},
                                         .candidate_rows = {128, 256, 512, 1024}});
  kernel.make_thunk = MakeThunk;
  return RegisterCustomKernel(kAttentionTarget, "host", std::move(kernel)).ok();
}();

}  // namespace
}  // namespace kiln::attention
