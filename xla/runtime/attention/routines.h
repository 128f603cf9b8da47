// The parts of attention that depend on the instruction set.
//
// Products are in bf16 or f32, the working type, and sums in f32. A working row holds a head's elements in
// that type, and then zeros up to a whole vector.
#pragma once

#include <cstdint>

#include "xla/runtime/attention/problem.h"
#include "xla/runtime/matrix/product_kernels.h"

namespace kiln::attention {

// What the online softmax keeps for one row. The weighted sums of V follow it in memory.
struct alignas(64) RowState {
  float weights[16];  // They add up to the sum of exp(logit - base).
  float base;         // Near the largest logit so far.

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

// Fetches stretches of memory into the cache, a little at each step of a loop that works on something else.
// A burst would stall the core, and the hardware cannot guess which page comes next.
struct Prefetcher {
  struct Stretch {
    const char *begin, *end;
  };
  static constexpr int kLinesPerStep = 4;

  void Step() {
    if (current.begin >= current.end) [[unlikely]] {
      if (next == last) return;
      current = *next++;
    }
    for (int i = 0; i < kLinesPerStep; ++i, current.begin += pace) __builtin_prefetch(current.begin, 0, 2);
  }

  Stretch current = {};
  const Stretch *next = nullptr, *last = nullptr;
  int64_t pace = 0;  // In bytes, at most a line.
};

// A few rows of a task, and a block of keys.
struct Block {
  int64_t rows, keys;
  Rows<RowState> states;
  Rows<float> scores;  // The softmax leaves the weights at the start of each row, in the working type.
};

// The value of each 8-bit float, as an f32 and as the two bytes of a bf16.
struct ByteFloats {
  float values[256];
  uint8_t low_bytes[256], high_bytes[256];
};

struct Routines {
  static constexpr int kKeysPerStep = 4;  // Lists of keys repeat their last up to a multiple of this.
  static constexpr int kRowsPerPass = 4;
  static constexpr int kScoreAlignment = 32;  // Rows of scores have room for a multiple of this.

  ElementType type;
  InstructionSet instruction_set;

  // Makes working rows of `count` rows of `size` elements.
  void (*widen)(ElementType type, const ByteFloats& floats, const char* const* rows, int64_t count,
                int64_t size, Rows<char> out);

  // For streaming, on working rows of `vectors` vectors. The first sets the scores and the second adds to the
  // sums. Each takes a step of `ahead` for every kKeysPerStep keys, vector and pass over the rows.
  void (*score)(const Block& block, Rows<char> queries, const char* const* keys, int64_t vectors,
                Prefetcher& ahead);
  void (*weigh)(const Block& block, const char* const* values, int64_t vectors, Prefetcher& ahead);

  // Scales, caps and masks the scores, turns them into weights, and brings the states up to date. Row r
  // belongs to the query whose position is (origin + r) / group_size, counted from the block's first key.
  void (*softmax)(const AttentionProblem& problem, const Block& block, int64_t origin);
  // Writes one row of the output, from its state in each piece.
  void (*finish)(const AttentionProblem& problem, Rows<RowState> pieces, int64_t count, char* out);
};

const Routines& RoutinesFor(const AttentionProblem& problem);

}  // namespace kiln::attention
