// The parts of attention that depend on the instruction set.
//
// Products are in bf16 or f32, the working type, and sums in f32. A working row holds a head's elements in
// that type, and then zeros up to a whole vector.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/attention/problem.h"
#include "xla/runtime/matrix/product_kernels.h"

namespace kiln::attention {

inline constexpr int64_t kCacheLine = 64;

// What the online softmax keeps for one row. The weighted sums of V follow it in memory.
struct alignas(kCacheLine) RowState {
  float weights[16];  // They add up to the sum of exp(logit - base).
  float bases[16];    // Copies of the base, which is near the largest logit so far.

  float* sums() { return reinterpret_cast<float*>(this + 1); }
};

// Rows of equal size, a stride apart.
template <typename T>
struct Rows {
  char* data;
  int64_t stride;  // In bytes.

  T* operator[](int64_t row) const { return reinterpret_cast<T*>(data + row * stride); }
  Rows From(int64_t row) const { return {data + row * stride, stride}; }
};

// Hands out stretches of memory to be prefetched, a little at a time, to a loop that works on something else.
// A burst would stall the core, and the hardware cannot guess which page comes next.
class Lookahead {
 public:
  struct Stretch {
    const char *begin, *end;
  };

  // The caller will take `total` bytes in all. If there are fewer, the portions overlap.
  Lookahead(absl::Span<const Stretch> stretches, int64_t total)
      : next_(stretches.data()), last_(next_ + stretches.size()) {
    int64_t size = 0;
    for (const Stretch& stretch : stretches) size += stretch.end - stretch.begin;
    pace_ = std::min(CeilDivide(size * kCacheLine, total), kCacheLine);
  }

  // The start of the next `size` bytes, which may run past the end of a stretch.
  const char* Take(uint64_t size) {
    if (current_.begin >= current_.end) [[unlikely]] {
      if (next_ == last_) return last_taken_;
      current_ = *next_++;
      last_taken_ = current_.begin;
    }
    return std::exchange(current_.begin, current_.begin + size * pace_ / kCacheLine);
  }

 private:
  Stretch current_ = {};
  const Stretch *next_, *last_;
  const char* last_taken_ = reinterpret_cast<const char*>(next_);  // Harmless to fetch again.
  int64_t pace_;                                                   // Bytes of progress for each line taken.
};

// A few rows of a task, and their products with a block of keys.
struct Scores {
  int64_t rows, keys;
  Rows<RowState> states;
  Rows<float> values;  // The softmax leaves the weights at the start of each row, in the working type.
};

// The value of each 8-bit float, as an f32 and as the two bytes of a bf16.
struct ByteFloats {
  float values[256];
  uint8_t low_bytes[256], high_bytes[256];
};

// All the rows of a task that streams, and a block of keys.
struct StreamedBlock {
  static constexpr int kMaxRows = 16;
  static constexpr int kKeysPerStep = 8;

  int64_t rows;  // For each head.
  Rows<char> queries;
  Rows<RowState> states;
  const char* const*
      keys;  // In the cache. The last is repeated up to a whole step, and one more step comes next.
  int64_t key_count;
  int64_t position;  // Of the first query, counted from the first key.
  bool is_last;      // Of its task. Until then the states are in a form of the routine's own.
  absl::Span<const Lookahead::Stretch> ahead;  // As many keys, from about a step further on.
};

struct Routines {
  static constexpr int kScoreAlignment = 32;  // Rows of scores have room for a multiple of this.

  ElementType type;
  InstructionSet instruction_set;

  // Makes working rows of the `size` elements that lie `offset` bytes into each row.
  void (*widen)(ElementType type, const ByteFloats& floats, absl::Span<const char* const> rows,
                int64_t offset, int64_t size, Rows<char> out);

  // Both products and the softmax, for few rows.
  void (*stream)(const AttentionProblem& problem, const ByteFloats& floats, const StreamedBlock& block);

  // Scales, caps and masks the scores, turns them into weights, and brings the states up to date. Row r
  // belongs to the query whose position is (origin + r) / group_size, counted from the block's first key.
  void (*softmax)(const AttentionProblem& problem, const Scores& scores, int64_t origin);
  // Writes one row of the output, from its state in each piece.
  void (*finish)(const AttentionProblem& problem, Rows<RowState> pieces, int64_t count, char* out);
};

const Routines& RoutinesFor(const AttentionProblem& problem);

}  // namespace kiln::attention
