// Attention for a few rows, which is limited by memory. Included once for each of Highway's targets.
//
// A step takes eight keys through both products, head after head, while the next eight arrive from memory in
// order. More would not stay in the L1 cache: with a token of 4 KiB, a head's keys share a few sets.
//
// A pass takes as many rows as a vector has blocks of four lanes, and each block holds a row's logits for
// four keys. The weights and bases of all its rows are laid out likewise, in the state of the first.
#if defined(KILN_ATTENTION_STREAMING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_ATTENTION_STREAMING_INL_H
#undef KILN_ATTENTION_STREAMING_INL_H
#else
#define KILN_ATTENTION_STREAMING_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "hwy/highway.h"
#include "xla/runtime/attention/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {

constexpr int kStepKeys = attention::StreamedBlock::kKeysPerStep;
constexpr int kBlockLanes = 4, kPassRows = kLanes / kBlockLanes;
constexpr int kWordLength = Packer<Math::Element, Math::Word>::kWordLength;

HWY_INLINE Words LoadWords(const char* address) {
  return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(address));
}

// In this place. Left to itself, the compiler moves all products below all prefetches, and spills their
// operands.
HWY_INLINE void AddProduct(Words lhs, Words rhs, Floats& sum) {
  sum = Math::MultiplyAdd(lhs, rhs, sum);
  asm volatile("" : "+v"(sum.raw));
}

// Working rows of K or V, at an offset from some pointers, and the rows of the cache that come next.
struct Source {
  Source From(int key) const { return {keys + key, next_keys + key, offset, next_offset}; }

  const char *const *keys, *const *next_keys;
  int64_t offset, next_offset;
};

// With each line that it loads, it prefetches one of the next step from memory, and one of the next head in
// case that has dropped to the L2 cache, which is slow to answer while it waits for memory.
struct Reader {
  HWY_INLINE Words Load(int key, int vector) {
    if (vector * kVectorBytes % attention::kCacheLine == 0) {
      __builtin_prefetch(std::exchange(ahead, ahead + attention::kCacheLine));
      __builtin_prefetch(source.next_keys[key] + source.next_offset + vector * kVectorBytes);
    }
    return LoadWords(source.keys[key] + source.offset + vector * kVectorBytes);
  }

  Source source;
  const char* ahead;
};

// Adds up the pieces of kCount vectors, which have kCount each: lanes of every block, or the blocks
// themselves.
template <int kCount, bool kOfBlocks>
HWY_INLINE Floats SumPieces(Floats* vectors) {
#pragma unroll
  for (int half = kCount / 2; half > 0; half /= 2) {
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const Floats a = vectors[i], b = vectors[i + half];
      vectors[i] = kOfBlocks
                       ? hn::InterleaveLowerBlocks(kFloats, a, b) + hn::InterleaveUpperBlocks(kFloats, a, b)
                       : hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
    }
  }
  return vectors[0];
}

// Follows a pass's logits above their bases.
HWY_NOINLINE inline void RebasePass(attention::Rows<attention::RowState> states, int rows, Floats largest,
                                    int64_t size) {
  largest = hn::Max(largest, hn::Shuffle2301(largest));
  largest = hn::Max(largest, hn::Shuffle1032(largest));
  HWY_ALIGN float factors[kLanes];
  hn::Store(RaiseBases(*states[0], hn::Max(largest, hn::Load(kFloats, states[0]->bases))), kFloats, factors);
  for (int row = 0; row < rows; ++row) ScaleSums(*states[row], Splat(factors[row * kBlockLanes]), size);
}

// The masks of a pass's rows, for four keys.
HWY_NOINLINE inline void MakeMasks(const AttentionProblem& problem, const attention::StreamedBlock& block,
                                   int64_t first_row, int64_t first_key, float* masks) {
  for (int row = 0; row < kPassRows; ++row) {
    const int64_t position = block.position + (first_row + row) / problem.group_size();
    for (int64_t key = first_key; key < first_key + kBlockLanes; ++key) {
      *masks++ = key >= block.key_count ? -kInfinity : problem.Sees(position, key) ? 0 : problem.mask_value;
    }
  }
}

inline int64_t VectorsOf(const AttentionProblem& problem) {
  return CeilDivide(problem.head_size, kLanes * kWordLength);
}

// Takes some rows of every head through a block, in passes of kRows.
template <int kRows>
class Passes {
 public:
  static HWY_NOINLINE void Run(const AttentionProblem& problem, const attention::ByteFloats& floats,
                               const attention::StreamedBlock& block, int64_t begin, int64_t end,
                               attention::Lookahead& ahead) {
    HWY_ALIGN char widened[2][kStepKeys][kRowBytes];  // K, then V.
    const char* widened_rows[kStepKeys];
    for (int i = 0; i < kStepKeys; ++i) widened_rows[i] = widened[0][i];
    HWY_ALIGN uint32_t weights[2 * kLanes / kWordLength];
    Passes passes(problem, floats, block, begin, end, ahead, widened[0][0], widened_rows);

    // The softmax is one long chain, which the next pass's logits overlap.
    Pass previous{.key = -1}, current{.row = begin};
    while (previous.key < block.key_count) {
      const Pass next = passes.After(current);
      Floats logits[2] = {hn::Zero(kFloats), hn::Zero(kFloats)};
      if (current.key < block.key_count) passes.Score(current, next, logits);
      if (previous.key >= 0) passes.Weigh(previous, current, weights);
      if (current.key < block.key_count) passes.Softmax(current, logits, weights);
      previous = std::exchange(current, next);
    }
  }

 private:
  static constexpr int64_t kRowBytes =
      AttentionProblem::kMaxHeadSize * sizeof(Math::Element) + attention::kCacheLine;

  struct Pass {
    int64_t key = 0, head = 0, row = 0;  // The first of each.
  };

  HWY_INLINE Passes(const AttentionProblem& problem, const attention::ByteFloats& floats,
                    const attention::StreamedBlock& block, int64_t begin, int64_t end,
                    attention::Lookahead& ahead, char* widened, const char* const* widened_rows)
      : problem_(problem),
        floats_(floats),
        block_(block),
        begin_(begin),
        end_(end),
        ahead_(ahead),
        widened_(widened),
        widened_rows_(widened_rows) {}

  // After the last comes the first of the next block, for ever.
  HWY_INLINE Pass After(Pass pass) const {
    if (pass.key >= block_.key_count) return pass;
    if (pass.row + kRows < end_) return {pass.key, pass.head, pass.row + kRows};
    if (pass.head + 1 < problem_.kv_heads) return {pass.key, pass.head + 1, begin_};
    return {pass.key + kStepKeys, 0, begin_};
  }

  HWY_INLINE attention::Rows<attention::RowState> StatesOf(Pass pass) const {
    return block_.states.From(pass.head * block_.rows + pass.row);
  }

  // Of K if `part` is 0, and of V if it is 1.
  HWY_INLINE Source SourceOf(Pass pass, Pass next, int part) const {
    const Source source{block_.keys + pass.key, block_.keys + next.key, (2 * pass.head + part) * head_bytes_,
                        (2 * next.head + part) * head_bytes_};
    if (!is_widened_) return source;
    const int64_t offset = part * kStepKeys * kRowBytes;
    if (pass.row == begin_) {
      Widen(problem_.cache_type, floats_, {source.keys, kStepKeys}, source.offset, problem_.head_size,
            {widened_ + offset, kRowBytes});
    }
    return {widened_rows_, source.next_keys, offset, source.next_offset};
  }

  HWY_INLINE void Score(Pass pass, Pass next, Floats* logits) {
    // The keys that pass through the L1 cache have pushed the sums out since the last step.
    const attention::Rows<attention::RowState> states = StatesOf(pass);
#pragma nounroll
    for (int64_t offset = 0; offset < states.stride; offset += 2 * attention::kCacheLine) {
#pragma unroll
      for (int i = 0; i < 2 * kRows; ++i)
        __builtin_prefetch(states.From(i / 2).data + offset + i % 2 * attention::kCacheLine);
    }
    const Source source = SourceOf(pass, next, 0);
    const attention::Rows<char> queries = block_.queries.From(pass.head * block_.rows + pass.row);
#pragma unroll
    for (int half = 0; half < 2; ++half) logits[half] = Products(queries, source.From(half * kBlockLanes));
  }

  HWY_INLINE void Softmax(Pass pass, Floats* logits, uint32_t* weights) const {
    for (int half = 0; half < 2; ++half) logits[half] = scale_.Apply(logits[half], scale_.is_capped());
    if (pass.key < first_seen_ || pass.key + kStepKeys > end_seen_) [[unlikely]] {
      HWY_ALIGN float masks[2][kLanes];
      for (int half = 0; half < 2; ++half)
        MakeMasks(problem_, block_, pass.row, pass.key + half * kBlockLanes, masks[half]);
      for (int half = 0; half < 2; ++half)
        logits[half] = Masked(logits[half], hn::Load(kFloats, masks[half]));
    }
    attention::RowState& state = *StatesOf(pass)[0];
    const Floats largest = hn::Max(logits[0], logits[1]);
    if (Outgrows(largest, hn::Load(kFloats, state.bases))) [[unlikely]] {
      RebasePass(StatesOf(pass), kRows, largest, problem_.head_size);
    }
    const Floats total = StoreWeights(logits[0], logits[1], hn::Load(kFloats, state.bases), weights, 0);
    hn::Store(hn::Load(kFloats, state.weights) + total, kFloats, state.weights);
  }

  HWY_INLINE void Weigh(Pass pass, Pass next, const uint32_t* weights) {
    const Source source = SourceOf(pass, next, 1);
    ForEachChunk<4 / kWordLength>([&](int64_t first, auto vectors) __attribute__((always_inline)) {
      WeighChunk<vectors>(weights, StatesOf(pass), Read(source, kStepKeys, first, vectors), first);
    });
  }

  // Calls visit(first, count) for chunks of a working row's vectors, with the count as a constant.
  template <int kVectors>
  HWY_INLINE void ForEachChunk(auto visit) const {
    int64_t first = 0;
    for (; first + kVectors <= vectors_; first += kVectors)
      visit(first, std::integral_constant<int, kVectors>());
    for (; first < vectors_; ++first) visit(first, std::integral_constant<int, 1>());
  }

  HWY_INLINE Reader Read(Source source, int keys, int64_t first_vector, int vectors) {
    source.offset += first_vector * kVectorBytes;
    source.next_offset += first_vector * kVectorBytes;
    return {source, ahead_.Take(keys * vectors * kVectorBytes)};
  }

  // Vectors run along the head, so each score ends as a sum of lanes.
  HWY_INLINE Floats Products(attention::Rows<char> queries, Source source) {
    Floats sums[kRows][kBlockLanes];
    std::fill_n(sums[0], kRows * kBlockLanes, hn::Zero(kFloats));
    ForEachChunk<4>([&](int64_t first, auto vectors) __attribute__((always_inline)) {
      Reader reader = Read(source, kBlockLanes, first, vectors);
#pragma unroll
      for (int vector = 0; vector < vectors; ++vector) {
#pragma unroll
        for (int key = 0; key < kBlockLanes; ++key) {
          const Words words = reader.Load(key, vector);
#pragma unroll
          for (int row = 0; row < kRows; ++row) {
            const Words query = LoadWords(queries[row] + (first + vector) * kVectorBytes);
            AddProduct(query, words, sums[row][key]);
          }
        }
      }
    });
    Floats rows[kPassRows];
#pragma unroll
    for (int row = 0; row < kPassRows; ++row) {
      rows[row] = row < kRows ? SumPieces<kBlockLanes, false>(sums[row]) : hn::Zero(kFloats);
    }
    return SumPieces<kPassRows, true>(rows);
  }

  // Adds to the sums of kVectors vectors of V, from `first` on.
  template <int kVectors>
  HWY_INLINE void WeighChunk(const uint32_t* weights, attention::Rows<attention::RowState> states,
                             Reader reader, int64_t first) {
    asm volatile("" : "+r"(weights));  // Broadcasts from memory are free, and need no registers.
    constexpr int kColumns = kVectors * kWordLength;
    const auto place = [&](int i) {
      return states[i / kColumns]->sums() + (first * kWordLength + i % kColumns) * kLanes;
    };
    Floats sums[kRows * kColumns];
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) sums[i] = hn::Load(kFloats, place(i));
#pragma unroll
    for (int key = 0; key < kStepKeys; key += kWordLength) {
      const uint32_t* const key_weights =
          weights + (key / kBlockLanes * kLanes + key % kBlockLanes) / kWordLength;
      Words columns[kColumns];
#pragma unroll
      for (int i = 0; i < kVectors; ++i) {
        columns[i * kWordLength] = reader.Load(key, i);
        if constexpr (kWordLength == 2) {
          constexpr hn::ScalableTag<uint16_t> kHalves;
          const auto even = As<uint16_t>(columns[2 * i]);
          const auto odd = As<uint16_t>(reader.Load(key + 1, i));
          columns[2 * i] = As<uint32_t>(hn::InterleaveWholeLower(kHalves, even, odd));
          columns[2 * i + 1] = As<uint32_t>(hn::InterleaveWholeUpper(kHalves, even, odd));
        }
      }
#pragma unroll
      for (int i = 0; i < kRows * kColumns; ++i) {
        const Words weight = hn::Set(kWords, key_weights[i / kColumns * kBlockLanes / kWordLength]);
        AddProduct(weight, columns[i % kColumns], sums[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) hn::Store(sums[i], kFloats, place(i));
  }

  const AttentionProblem& problem_;
  const attention::ByteFloats& floats_;
  const attention::StreamedBlock& block_;
  const int64_t begin_, end_;
  attention::Lookahead& ahead_;
  char* const widened_;
  const char* const* const widened_rows_;

  const LogitScale scale_{problem_};
  const int64_t vectors_ = VectorsOf(problem_);
  const int64_t head_bytes_ = problem_.head_size * ByteWidth(problem_.cache_type);
  const bool is_widened_ = problem_.cache_type != kWorkingType || head_bytes_ % kVectorBytes != 0;
  // Every row sees these keys.
  const int64_t first_seen_ =
      problem_.window != 0 ? block_.position + (end_ - 1) / problem_.group_size() - problem_.window + 1 : 0;
  const int64_t end_seen_ =
      problem_.is_causal ? std::min(block_.position + 1, block_.key_count) : block_.key_count;
};

template <int kRows = kPassRows>
HWY_INLINE void RunPasses(const AttentionProblem& problem, const attention::ByteFloats& floats,
                          const attention::StreamedBlock& block, int64_t begin, attention::Lookahead& ahead) {
  const int64_t end = block.rows - (block.rows - begin) % kRows;
  if (begin < end) Passes<kRows>::Run(problem, floats, block, begin, end, ahead);
  if constexpr (kRows > 1) RunPasses<kRows - 1>(problem, floats, block, end, ahead);
}

// Gives each row of a head its own weights and bases.
inline void SeparateStates(attention::Rows<attention::RowState> states, int64_t rows) {
  for (int64_t row = rows - 1; row >= 0; --row) {
    const attention::RowState& first = *states[row - row % kPassRows];
    const int64_t lane = row % kPassRows * kBlockLanes;
    const Floats weights = hn::ZeroExtendResizeBitCast(kFloats, hn::Full128<float>(),
                                                       hn::Load(hn::Full128<float>(), first.weights + lane));
    hn::Store(Splat(first.bases[lane]), kFloats, states[row]->bases);
    hn::Store(weights, kFloats, states[row]->weights);
  }
}

inline void Stream(const AttentionProblem& problem, const attention::ByteFloats& floats,
                   const attention::StreamedBlock& block) {
  const int64_t passes =
      CeilDivide(block.key_count, kStepKeys) * problem.kv_heads * CeilDivide(block.rows, kPassRows);
  attention::Lookahead ahead(block.ahead, passes * 2 * kStepKeys * VectorsOf(problem) * kVectorBytes);
  RunPasses(problem, floats, block, 0, ahead);
  for (int64_t head = 0; block.is_last && head < problem.kv_heads; ++head) {
    SeparateStates(block.states.From(head * block.rows), block.rows);
  }
}

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
