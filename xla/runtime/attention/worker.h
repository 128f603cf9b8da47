// What one thread does in a call of ragged paged attention.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "xla/runtime/attention/routines.h"
#include "xla/runtime/attention/tasks.h"

namespace kiln::attention {

// All that follows from the problem and the machine.
struct Layout {
  explicit Layout(const AttentionProblem& problem);

  // In bytes, of a key's first head in the cache. Its others follow.
  int64_t KeyOffset(const Sequence& sequence, int64_t key) const {
    return (sequence.pages[key / problem.page_size] * problem.page_size + key % problem.page_size) *
           token_size;
  }

  AttentionProblem problem;
  const Routines& routines;
  const ProductKernels& kernels;
  ByteFloats byte_floats = {};
  int64_t query_size, head_size, token_size;  // In bytes: a head of q, a head of K, and all heads of K and V.
  int64_t packed_keys;                        // In a block.
  int64_t row_stride, state_stride, score_stride;
};

struct Arrays {
  const char* queries;
  const char* cache;
  char* out;
  Rows<RowState> partials;
};

// Runs the tasks that `claim` gives, until it gives null. False if there is no memory for that.
[[nodiscard]] bool RunTasks(const Layout& layout, const Arrays& arrays, int64_t most_rows,
                            absl::FunctionRef<const Task*()> claim);

// Writes the output of a split task, given its first piece.
void Merge(const Layout& layout, const Arrays& arrays, const Task& task);

}  // namespace kiln::attention
