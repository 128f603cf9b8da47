// How a batch is cut into work for threads. Where a sequence is cut depends neither on the threads nor on the
// other sequences, so neither changes the bits of its result.
#pragma once

#include <cstdint>
#include <vector>

#include "xla/runtime/attention/batch.h"

namespace kiln::attention {

// Some queries of a sequence, for some KV heads, against some keys. Its rows go by KV head, then by query,
// then by query head within the group.
struct Task {
  const Sequence* sequence;
  int64_t first_query, queries;
  int64_t first_head, heads;
  int64_t first_key, end_key;
  // With few rows, memory is the limit: the task takes all heads, and reads whole pages where they lie.
  // Otherwise it takes one head, and packs the keys into panels.
  bool streams;
  // Tasks that differ only in their keys are pieces of one, and leave their rows to be merged.
  int64_t pieces = 1;
  int64_t partial_row = 0;

  int64_t rows(const AttentionProblem& problem) const { return heads * queries * problem.group_size(); }
};

struct Plan {
  Plan(const AttentionProblem& problem, const Batch& batch);

  std::vector<Task> tasks;   // The longest first.
  std::vector<Task> merges;  // The first piece of each split task. The others' rows follow its own.
  int64_t partial_rows = 0;
  int64_t most_rows = 0;  // Of any task.
  int64_t cost = 0;       // About the multiply-adds that would take as long.
};

}  // namespace kiln::attention
