// The array operations that prepare a batch of ragged paged attention.
#pragma once

#include <cstdint>

#include "xla/hlo/builder.h"
#include "xla/runtime/attention/problem.h"

namespace kiln::gpu {

// A table of pieces is s32[kPieceFieldCount, pieces]. A row is a token and a head of its group: token * group
// + head.
enum PieceField {
  kPieceSequence,
  kPieceFirstRow,
  kPieceRowCount,       // Zero if this batch does not need the piece.
  kPiecePositionShift,  // From a token to its position in the sequence.
  kPieceFirstKey,
  kPieceEndKey,
  kPieceFieldCount,
};

// A table of tokens is s32[2, tokens]: the first decode piece of each, and the number of those, or one of
// these.
enum TokenState { kTokenIsDone = 0, kTokenIsPadding = -1, kTokenIsInvalid = -2 };

struct PagedPlan {
  Value cache;  // With the new keys and values in it.
  Value prefill_pieces, decode_pieces;
  Value tokens;
};

// A prefill piece has up to `prefill_rows` rows. A sequence with one token decodes, if its rows fit
// `decode_rows`.
PagedPlan PlanBatch(Builder& builder, const AttentionProblem& problem, ValueSpan operands,
                    int64_t prefill_rows, int64_t decode_rows);

// Whether num_seqs is in range, and none of those sequences has a row.
Value BatchHasNoRows(Builder& builder, const AttentionProblem& problem, ValueSpan operands);

}  // namespace kiln::gpu
