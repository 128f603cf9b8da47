// The sequences of one call of ragged paged attention, from its index operands in the host's memory.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "xla/runtime/attention/problem.h"

namespace kiln::attention {

struct Sequence {
  int64_t first_token, queries;  // Its rows of q.
  int64_t length;                // In keys.
  const int32_t* pages;

  int64_t Position(int64_t query) const { return length - queries + query; }
};

struct Batch {
  // Reads only kv_lens, page_indices, cu_q_lens and num_seqs.
  static Batch Of(const AttentionProblem& problem, const void* const* operands);

  std::vector<Sequence> sequences;  // The sound ones that have queries, in the order of their rows.
  absl::Status fault;               // What is wrong with the first that is not sound.
};

}  // namespace kiln::attention
