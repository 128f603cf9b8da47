#include "xla/runtime/attention/tasks.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "xla/base/arithmetic.h"
#include "xla/runtime/attention/routines.h"

namespace kiln::attention {
namespace {

constexpr int64_t kMostPackedRows = 2048;
// Each piece of a split task costs a merge. One that streams is split by the square root of its size in
// units, which grow with the sequences that a batch has room for. Others are split until their sequence has
// enough tasks.
constexpr int64_t kStreamedUnitBytes = 128 << 10, kSequencesForLargestUnit = 16;
constexpr int64_t kPackedTasksPerSequence = 64, kShortestPackedPiece = 2048;
constexpr int64_t kPieceAlignment = 64;
constexpr int64_t kCostOfReadingInRows = 12;

int64_t CostOf(const AttentionProblem& problem, const Task& task) {
  return (task.rows(problem) + kCostOfReadingInRows * task.heads) * (task.end_key - task.first_key) * 2 *
         problem.head_size;
}

int64_t WantedPieces(const AttentionProblem& problem, const Task& task, int64_t tasks_in_sequence) {
  const int64_t keys = task.end_key - task.first_key;
  if (!task.streams) {
    return std::min(keys / kShortestPackedPiece, kPackedTasksPerSequence / tasks_in_sequence);
  }
  const int64_t bytes = keys * 2 * task.heads * problem.head_size * ByteWidth(problem.cache_type);
  const int64_t unit = kStreamedUnitBytes * std::min(problem.sequences, kSequencesForLargestUnit);
  return static_cast<int64_t>(std::sqrt(bytes / unit));
}

void AddInPieces(const AttentionProblem& problem, Task task, int64_t tasks_in_sequence, Plan& plan) {
  const int64_t first = task.first_key, end = task.end_key, rows = task.rows(problem);
  const int64_t wanted = std::max<int64_t>(WantedPieces(problem, task, tasks_in_sequence), 1);
  const int64_t size = RoundUp(CeilDivide(end - first, wanted), kPieceAlignment);
  task.pieces = CeilDivide(end - first, size);
  plan.most_rows = std::max(plan.most_rows, rows);
  for (task.first_key = first; task.first_key < end; task.first_key += size) {
    task.end_key = std::min(task.first_key + size, end);
    if (task.pieces > 1) {
      task.partial_row = plan.partial_rows;
      plan.partial_rows += rows;
      if (task.first_key == first) plan.merges.push_back(task);
    }
    plan.tasks.push_back(task);
    plan.cost += CostOf(problem, task);
  }
}

void AddSequence(const AttentionProblem& problem, const Sequence& sequence, Plan& plan) {
  const bool streams = sequence.queries * problem.group_size() <= StreamedBlock::kMaxRows;
  const int64_t heads = streams ? problem.kv_heads : 1;
  const int64_t most_queries =
      std::clamp<int64_t>(kMostPackedRows / problem.group_size(), 1, problem.queries_per_block);
  const int64_t blocks = streams ? 1 : CeilDivide(sequence.queries, most_queries);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t begin = sequence.queries * block / blocks, end = sequence.queries * (block + 1) / blocks;
    for (int64_t head = 0; head < problem.kv_heads; head += heads) {
      AddInPieces(problem,
                  {.sequence = &sequence,
                   .first_query = begin,
                   .queries = end - begin,
                   .first_head = head,
                   .heads = heads,
                   .first_key = problem.FirstKey(sequence.Position(begin)),
                   .end_key = problem.EndKey(sequence.Position(end - 1), sequence.length),
                   .streams = streams},
                  blocks * problem.kv_heads / heads, plan);
    }
  }
}

}  // namespace

Plan::Plan(const AttentionProblem& problem, const Batch& batch) {
  for (const Sequence& sequence : batch.sequences) AddSequence(problem, sequence, *this);
  std::ranges::stable_sort(tasks, std::greater(), [&](const Task& task) { return CostOf(problem, task); });
}

}  // namespace kiln::attention
