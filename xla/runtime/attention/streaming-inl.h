// Attention's two products for a few rows, which read K and V where they lie and prefetch as they go.
// Included once for each of Highway's targets.
#if defined(KILN_ATTENTION_STREAMING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_ATTENTION_STREAMING_INL_H
#undef KILN_ATTENTION_STREAMING_INL_H
#else
#define KILN_ATTENTION_STREAMING_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "hwy/highway.h"
#include "xla/runtime/attention/conversions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {

constexpr int kKeys = attention::Routines::kKeysPerStep;
constexpr int kWordLength = sizeof(Math::Word) / sizeof(Math::Element);
constexpr int kSumRegisters = HWY_TARGET <= HWY_AVX3 ? 16 : 8;

HWY_INLINE Words LoadWords(const char* row, int64_t vector) {
  return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(row + vector * kVectorBytes));
}

// Adds the halves of a vector until it has four lanes.
template <class Tag>
HWY_INLINE hn::Vec128<float> FoldToFour(Tag tag, hn::Vec<Tag> vector) {
  if constexpr (hn::MaxLanes(tag) == 4) {
    return vector;
  } else {
    const hn::Half<Tag> half;
    return FoldToFour(half, hn::LowerHalf(half, vector) + hn::UpperHalf(half, vector));
  }
}

// The sums of the lanes of four vectors.
HWY_INLINE hn::Vec128<float> SumEach(const Floats* vectors) {
  const auto fold = [](Floats a, Floats b) {
    return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
  };
  return FoldToFour(kFloats, fold(fold(vectors[0], vectors[2]), fold(vectors[1], vectors[3])));
}

// Vectors run along the head, so each score ends as a sum of lanes.
template <int kRows>
HWY_NOINLINE void ScoreRows(int64_t key_count, attention::Rows<float> scores, attention::Rows<char> queries,
                            const char* const* keys, int64_t vectors, attention::Prefetcher& shared_ahead) {
  attention::Prefetcher ahead = shared_ahead;
  for (int64_t key = 0; key < key_count; key += kKeys) {
    Floats sums[kRows][kKeys];
    std::fill_n(sums[0], kRows * kKeys, hn::Zero(kFloats));
    int64_t vector = 0;
#pragma nounroll
    do {
      ahead.Step();
#pragma unroll
      for (int i = 0; i < kKeys; ++i) {
        const Words words = LoadWords(keys[key + i], vector);
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
          sums[row][i] = Math::MultiplyAdd(LoadWords(queries[row], vector), words, sums[row][i]);
        }
      }
    } while (++vector != vectors);
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      hn::Store(SumEach(sums[row]), hn::Full128<float>(), scores[row] + key);
  }
  shared_ahead = ahead;
}

// Adds to the sums of kVectors vectors of V, from `first` on.
template <int kRows, int kVectors>
HWY_INLINE void WeighColumns(const attention::Block& block, const char* const* values, int64_t first,
                             attention::Prefetcher& ahead) {
  constexpr int kColumns = kVectors * kWordLength;
  const auto for_each_sum = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) {
      visit(i, block.states[i / kColumns]->sums() + (first * kWordLength + i % kColumns) * kLanes);
    }
  };
  Floats sums[kRows * kColumns];
  for_each_sum([&](int i, const float* at) { sums[i] = hn::Load(kFloats, at); });
#pragma nounroll
  for (int64_t key = 0; key < block.keys; key += kKeys) {
#pragma unroll
    for (int i = 0; i < kVectors; ++i) ahead.Step();
#pragma unroll
    for (int step = 0; step < kKeys; step += kWordLength) {
      Words columns[kColumns];
#pragma unroll
      for (int i = 0; i < kVectors; ++i) {
        columns[i * kWordLength] = LoadWords(values[key + step], first + i);
        if constexpr (kWordLength == 2) {
          constexpr hn::ScalableTag<uint16_t> kHalves;
          const auto even = As<uint16_t>(columns[2 * i]);
          const auto odd = As<uint16_t>(LoadWords(values[key + step + 1], first + i));
          columns[2 * i] = As<uint32_t>(hn::InterleaveWholeLower(kHalves, even, odd));
          columns[2 * i + 1] = As<uint32_t>(hn::InterleaveWholeUpper(kHalves, even, odd));
        }
      }
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        uint32_t weights;
        std::memcpy(&weights, block.scores[row] + (key + step) / unsigned{kWordLength}, sizeof weights);
#pragma unroll
        for (int i = 0; i < kColumns; ++i) {
          Floats& sum = sums[row * kColumns + i];
          sum = Math::MultiplyAdd(hn::Set(kWords, weights), columns[i], sum);
        }
      }
    }
  }
  for_each_sum([&](int i, float* at) { hn::Store(sums[i], kFloats, at); });
}

template <int kRows>
HWY_NOINLINE void WeighRows(attention::Block block, const char* const* values, int64_t vectors,
                            attention::Prefetcher& shared_ahead) {
  constexpr int kVectors = kSumRegisters / attention::Routines::kRowsPerPass / kWordLength;
  attention::Prefetcher ahead = shared_ahead;
  int64_t vector = 0;
  for (; vector + kVectors <= vectors; vector += kVectors)
    WeighColumns<kRows, kVectors>(block, values, vector, ahead);
  for (; vector < vectors; ++vector) WeighColumns<kRows, 1>(block, values, vector, ahead);
  shared_ahead = ahead;
}

// Calls pass(first_row, count), with the count as a compile-time constant of at most kMost.
template <int kMost>
HWY_INLINE void ForEachPass(int64_t row, int64_t end, auto pass) {
  for (; row + kMost <= end; row += kMost) pass(row, std::integral_constant<int, kMost>());
  if constexpr (kMost > 1) ForEachPass<kMost - 1>(row, end, pass);
}

inline void Score(const attention::Block& block, attention::Rows<char> queries, const char* const* keys,
                  int64_t vectors, attention::Prefetcher& ahead) {
  ForEachPass<kSumRegisters / kKeys>(0, block.rows, [&](int64_t row, auto count) {
    ScoreRows<count>(block.keys, block.scores.From(row), queries.From(row), keys, vectors, ahead);
  });
}

inline void Weigh(const attention::Block& block, const char* const* values, int64_t vectors,
                  attention::Prefetcher& ahead) {
  ForEachPass<attention::Routines::kRowsPerPass>(0, block.rows, [&](int64_t row, auto count) {
    WeighRows<count>({count, block.keys, block.states.From(row), block.scores.From(row)}, values, vectors,
                     ahead);
  });
}

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
