#include "xla/runtime/matrix/product_kernels.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

// Two more targets than other routines have, for their dot-product instructions.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_ZEN4 | HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/matrix/product_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "xla/runtime/matrix/pack-inl.h"
#include "xla/runtime/matrix/word_arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {
namespace {

constexpr bool kIsAvx512 = HWY_TARGET <= HWY_AVX3;
constexpr int kRegisters = kIsAvx512 || HWY_ARCH_ARM ? 32 : 16;
constexpr int kMaxVectors = kRegisters / 8;
constexpr int kMaxRows = kRegisters == 32 ? 8 : 6;
// Three quarters of the registers hold sums, and the rest a step of the panel and a word of the left operand.
constexpr int kSumRegisters = kRegisters * 3 / 4;

// For targets without masks, where it is long.
template <typename Sum>
HWY_NOINLINE void FinishPartialVector(Vector<Sum> sum, Sum* out, int64_t count, bool accumulates) {
  const hn::ScalableTag<Sum> sums;
  hn::StoreN(accumulates ? sum + hn::LoadN(sums, out, count) : sum, sums, out, count);
}

enum class Mode { kPacked, kStreaming, kReadingAhead };

template <class Math, int kRows, int kVectors, Mode kMode>
class Tile {
 public:
  static void ComputeAll(const PanelProduct& product, int64_t begin, int64_t end) {
    const char* ahead = product.read_ahead;
    for (int64_t row = begin; row < end; row += kRows) Tile().Compute(product, row, ahead);
  }

 private:
  using Word = typename Math::Word;
  using Sum = typename Math::Sum;
  using Packing = Packer<typename Math::Element, Word>;
  static constexpr hn::ScalableTag<Word> kWords;
  static constexpr hn::ScalableTag<Sum> kSums;
  static constexpr int kLanes = hn::MaxLanes(kWords);
  static constexpr bool kStreams = kMode == Mode::kStreaming;
  // A row a step, in turn. Only this tile has the address registers and the time to spare.
  static constexpr bool kPrefetchesLhs = kRows == 6 && kVectors == 4 && kMode == Mode::kPacked;

  HWY_INLINE void Compute(const PanelProduct& product, int64_t first_row, const char*& ahead) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      lhs_rows_[row] = product.lhs + product.lhs_rows[first_row + row];
#pragma unroll
      for (int i = 0; i < kVectors; ++i) {
        sums_[row][i] = hn::Zero(kSums);
        __builtin_prefetch(OutAt(product, first_row + row) + i * kLanes, 1);
      }
    }

    const int64_t lhs_stride = product.lhs_step_stride, rhs_stride = product.rhs_depth_stride;
    const char* const lhs_ahead = product.lhs + product.lhs_prefetch_offset;
    const int64_t* const row_offsets = product.lhs_rows + first_row;
    size_t turn = 0;
    const int64_t half_ahead_stride = product.read_ahead_stride / 2;
    const bool fills_panel = product.fills_panel;
    const auto last_columns = hn::FirstN(Packing::kOnePerWord, product.last_vector_columns);
    auto* panel = reinterpret_cast<Vector<Word>*>(product.panel);
    const DepthSegment* segment = product.segments;
    do {
      int64_t lhs_offset = segment->lhs_offset;
      const char* rhs = kStreams ? product.rhs + segment->rhs_offset : nullptr;
      const Vector<Word>* const panel_end = panel + segment->steps * kVectors;
#pragma nounroll
      do {
        if constexpr (kPrefetchesLhs) {
          __builtin_prefetch(lhs_ahead + row_offsets[turn++ % ProductKernels::kMaxRows] + lhs_offset);
        }
        if constexpr (HWY_TARGET == HWY_AVX2 && kMode == Mode::kPacked)
          __builtin_prefetch(panel + 8 * kVectors);
        if constexpr (kMode == Mode::kReadingAhead) {
          __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
          __builtin_prefetch(ahead + half_ahead_stride, /*rw=*/0, /*locality=*/2);
          ahead += 2 * half_ahead_stride;
        }
        if constexpr (kStreams) {
          Vector<Word> columns[kVectors];
          Stream(rhs, rhs_stride, last_columns, columns);
          rhs += Packing::kWordLength * rhs_stride;
          if (fills_panel) {
#pragma unroll
            for (int i = 0; i < kVectors; ++i) panel[i] = columns[i];
          }
          Step(lhs_offset, columns);
        } else {
          Step(lhs_offset, panel);
        }
        lhs_offset += lhs_stride;
        panel += kVectors;
      } while (panel != panel_end);
    } while (++segment != product.segments_end);
    Finish(product, first_row, reinterpret_cast<const Sum*>(panel));
  }

  static HWY_INLINE void Stream(const char* rhs, int64_t stride, auto last_columns, Vector<Word>* columns) {
    Packing::PrefetchStep(rhs, stride, kVectors * kLanes);
    const auto load_last = [&](const auto* at, int) {
      return hn::MaskedLoad(last_columns, Packing::kOnePerWord, at);
    };
#pragma unroll
    for (int i = 0; i < kVectors; ++i, rhs += kLanes * sizeof(typename Math::Element)) {
      columns[i] = kIsAvx512 && i == kVectors - 1 ? Packing::Interleave(rhs, stride, load_last)
                                                  : Packing::InterleaveWhole(rhs, stride);
    }
  }

  HWY_INLINE void Step(int64_t lhs_offset, const Vector<Word>* columns) {
#pragma unroll
    for (int phase = 0; phase < Math::kPhases; ++phase) {
      if (phase > 0) asm volatile("" ::: "memory");  // There are no registers to keep the words in.
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        Word word;
        std::memcpy(&word, lhs_rows_[row] + lhs_offset, sizeof word);
        Vector<Word> words = hn::Set(kWords, word);
#if HWY_ARCH_X86
        // Keeps the broadcast in the load, where it is free, rather than after the arithmetic on it.
        if constexpr (Math::kPhases > 1 || Math::kIsBiased) asm("" : "+v"(words.raw));
#endif
        const Vector<Word> lhs = Math::LhsPart(words, phase);
#pragma unroll
        for (int i = 0; i < kVectors; ++i) {
          sums_[row][i] = Math::MultiplyAdd(lhs, Math::RhsPart(columns[i], phase), sums_[row][i]);
        }
      }
    }
  }

  HWY_INLINE void Finish(const PanelProduct& shared, int64_t first_row, const Sum* bias) {
    const PanelProduct product = shared;  // Which the stores below cannot be taken to change.
    const auto last_columns = hn::FirstN(kSums, product.last_vector_columns);
    const bool last_is_whole = product.last_vector_columns == kLanes;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (row == kRows - 1 && first_row + row == product.row_count) return;  // The row that pads the count.
      Sum* const out = OutAt(product, first_row + row);
#pragma unroll
      for (int i = 0; i < kVectors; ++i) {
        Vector<Sum> sum = sums_[row][i];
        if constexpr (Math::kIsBiased) sum = sum - hn::Load(kSums, bias + i * kLanes);
        Sum* const at = out + i * kLanes;
        if (i < kVectors - 1 || (!kIsAvx512 && last_is_whole)) {
          hn::StoreU(product.accumulates ? sum + hn::LoadU(kSums, at) : sum, kSums, at);
        } else if constexpr (kIsAvx512) {
          hn::BlendedStore(product.accumulates ? sum + hn::MaskedLoad(last_columns, kSums, at) : sum,
                           last_columns, kSums, at);
        } else {
          FinishPartialVector(sum, at, product.last_vector_columns, product.accumulates);
        }
      }
    }
  }

  static HWY_INLINE Sum* OutAt(const PanelProduct& product, int64_t row) {
    return reinterpret_cast<Sum*>(product.out + product.out_rows[row]);
  }

  const char* lhs_rows_[kRows];
  Vector<Sum> sums_[kRows][kVectors];
};

// Appends the sums that a row of zeros would give.
template <class Math>
void AppendBias(char* panel, int64_t steps, int64_t vectors) {
  const hn::ScalableTag<typename Math::Word> words;
  const auto zeros = Math::LhsPart(hn::Zero(words), 0);
  auto* step_vectors = reinterpret_cast<Vector<typename Math::Word>*>(panel);
  Vector<typename Math::Sum> sums[kMaxVectors];
  for (auto& sum : sums) sum = hn::Zero(hn::ScalableTag<typename Math::Sum>());
  for (int64_t step = 0; step < steps; ++step, step_vectors += vectors) {
#pragma unroll
    for (int i = 0; i < kMaxVectors; ++i) {
      if (i < vectors) sums[i] = Math::MultiplyAdd(zeros, step_vectors[i], sums[i]);
    }
  }
  std::memcpy(static_cast<void*>(step_vectors), sums, vectors * sizeof sums[0]);
}

// Fills in the tiles of this size and all smaller ones.
template <class Math, int kVectors = kMaxVectors, int kRows = kMaxRows>
constexpr void AddTiles(ProductKernels& kernels) {
  if constexpr (kRows * kVectors <= kSumRegisters) {
    ProductKernels::Width& width = kernels.widths[kVectors - 1];
    width.max_rows = std::max(width.max_rows, kRows);
    width.packed[kRows / 2 - 1] = Tile<Math, kRows, kVectors, Mode::kPacked>::ComputeAll;
    if constexpr (Math::kPhases == 1 && !Math::kIsBiased) {
      width.streaming[kRows / 2 - 1] = Tile<Math, kRows, kVectors, Mode::kStreaming>::ComputeAll;
    }
    if constexpr (std::is_same_v<Math, FloatArithmetic<float>> && kVectors == kMaxVectors) {
      width.reading_ahead[kRows / 2 - 1] = Tile<Math, kRows, kVectors, Mode::kReadingAhead>::ComputeAll;
    }
  }
  if constexpr (kRows > 2) {
    AddTiles<Math, kVectors, kRows - 2>(kernels);
  } else if constexpr (kVectors > 1) {
    AddTiles<Math, kVectors - 1>(kernels);
  }
}

template <class Math>
constexpr ProductKernels MakeKernels() {
  using Packing = Packer<typename Math::Element, typename Math::Word>;
  ProductKernels kernels{.element_size = sizeof(typename Math::Element),
                         .word_size = sizeof(typename Math::Word),
                         .lanes = Packing::kLanes,
                         .max_vectors = kMaxVectors,
                         .streams_partial_vectors = kIsAvx512,
                         .pack = Packing::Pack};
  if constexpr (Math::kIsBiased) kernels.seal = AppendBias<Math>;
  AddTiles<Math>(kernels);
  return kernels;
}

// Each extension of AVX-512 serves one type, and so compiles only that.
#if HWY_TARGET == HWY_AVX3_ZEN4
constexpr ProductKernels kBf16 = MakeKernels<Bf16Arithmetic>();
#elif HWY_TARGET == HWY_AVX3_DL
constexpr ProductKernels kS8 = MakeKernels<S8Arithmetic>();
#else
constexpr ProductKernels kByTypes[] = {MakeKernels<FloatArithmetic<float>>(),
                                       MakeKernels<FloatArithmetic<double>>(), MakeKernels<Bf16Arithmetic>(),
                                       MakeKernels<S8Arithmetic>()};
#endif

}  // namespace
}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln {

const ProductKernels& ProductKernelsFor(InstructionSet set, ProductNest::Types types) {
#if HWY_ARCH_X86
  if (types == ProductNest::kBF16ToF32 && set >= InstructionSet::kAvx512Bf16) return N_AVX3_ZEN4::kBf16;
  if (types == ProductNest::kS8ToS32 && set >= InstructionSet::kAvx512Vnni) return N_AVX3_DL::kS8;
  if (set >= InstructionSet::kAvx512) return N_AVX3::kByTypes[types];
  if (set == InstructionSet::kAvx2) return N_AVX2::kByTypes[types];
#endif
  return HWY_STATIC_DISPATCH(kByTypes)[types];
}

}  // namespace kiln
#endif
