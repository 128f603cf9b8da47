#include "xla/runtime/attention/batch.h"

#include "xla/base/arithmetic.h"
#include "xla/base/status.h"

namespace kiln::attention {
namespace {

absl::Status CheckRows(const AttentionProblem& problem, int64_t begin, int64_t end, int64_t taken) {
  KILN_REQUIRE(begin <= end, "cu_q_lens falls from ", begin, " to ", end);
  KILN_REQUIRE(begin >= 0 && end <= problem.tokens, "cu_q_lens gives it the rows from ", begin, " to ", end,
               ", and q has ", problem.tokens);
  KILN_REQUIRE(begin >= taken, "cu_q_lens starts it at row ", begin, ", and earlier sequences reach row ",
               taken);
  return absl::OkStatus();
}

absl::Status CheckKeys(const AttentionProblem& problem, const Sequence& sequence) {
  KILN_REQUIRE(sequence.queries <= sequence.length, "it has ", sequence.queries, " queries, but kv_lens is ",
               sequence.length);
  KILN_REQUIRE(sequence.length <= problem.pages_per_sequence * problem.page_size, "kv_lens is ",
               sequence.length, ", but page_indices has room for ", problem.pages_per_sequence, " pages of ",
               problem.page_size);
  const int64_t end = CeilDivide(sequence.length, problem.page_size);
  for (int64_t i = problem.FirstKey(sequence.Position(0)) / problem.page_size; i < end; ++i) {
    KILN_REQUIRE(sequence.pages[i] >= 0 && sequence.pages[i] < problem.pages, "entry ", i,
                 " of its page_indices is ", sequence.pages[i], ", and kv_pages has ", problem.pages,
                 " pages");
  }
  return absl::OkStatus();
}

}  // namespace

Batch Batch::Of(const AttentionProblem& problem, const void* const* operands) {
  const auto indices = [&](int operand) { return static_cast<const int32_t*>(operands[operand]); };
  const int32_t* const starts = indices(AttentionProblem::kQueryStarts);
  const int64_t count = *indices(AttentionProblem::kSequenceCount);
  Batch batch;
  if (count < 0 || count > problem.sequences) {
    batch.fault = InvalidArgument("num_seqs is ", count, ", and kv_lens has room for ", problem.sequences);
    return batch;
  }
  for (int64_t i = 0, taken = 0; i < count; ++i) {
    const Sequence sequence{starts[i], int64_t{starts[i + 1]} - starts[i],
                            indices(AttentionProblem::kLengths)[i],
                            indices(AttentionProblem::kPageTable) + i * problem.pages_per_sequence};
    if (sequence.queries == 0) continue;
    absl::Status status = CheckRows(problem, starts[i], starts[i + 1], taken);
    if (status.ok()) {
      taken = starts[i + 1];
      status = CheckKeys(problem, sequence);
    }
    if (status.ok()) {
      batch.sequences.push_back(sequence);
    } else if (batch.fault.ok()) {
      batch.fault = InvalidArgument("sequence ", i, ": ", status.message());
    }
  }
  return batch;
}

}  // namespace kiln::attention
