// The online softmax. Included once for each of Highway's targets.
#if defined(KILN_ATTENTION_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_ATTENTION_SOFTMAX_INL_H
#undef KILN_ATTENTION_SOFTMAX_INL_H
#else
#define KILN_ATTENTION_SOFTMAX_INL_H
#endif

#include <algorithm>
#include <cstring>
#include <limits>
#include <numbers>

#include "hwy/highway.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/attention/conversions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// How far logits may rise above a row's base before its sums are rescaled. After the first block few do.
constexpr float kBaseSlack = 6;
// Of the polynomial in Exponential: enough for a relative error of 2e-7, or of 6e-5 for weights in bf16.
constexpr int kFullDegree = 6, kWeightDegree = kWorkingType == ElementType::kBF16 ? 4 : kFullDegree;

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }

// e^x, for x below 88, as power * (1 + excess). It is exactly 0 from -88 down, and NaN stays NaN.
template <int kDegree>
struct Exponential {
  HWY_INLINE explicit Exponential(Floats x) {
    constexpr float kExponentBias = 127, kLowest = -kExponentBias * std::numbers::ln2_v<float>;
    const Floats log2e = Splat(std::numbers::log2e_v<float>);
    // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
    const Floats rounder = Splat(0x1.8p23f + kExponentBias);
    x = hn::IfThenElse(x < Splat(kLowest), Splat(kLowest), x);
    const Floats rounded = hn::MulAdd(x, log2e, rounder);
    const Floats fraction = hn::MulSub(x, log2e, rounded - rounder);
    power = As<float>(hn::ShiftLeft<23>(As<uint32_t>(rounded)));
    excess = Splat(Taylor(kDegree));
#pragma unroll
    for (int i = kDegree - 1; i > 0; --i) excess = hn::MulAdd(excess, fraction, Splat(Taylor(i)));
    excess = excess * fraction;
  }

  // The coefficients of 2^x.
  static constexpr float Taylor(int order) {
    double coefficient = 1;
    for (int i = 1; i <= order; ++i) coefficient *= std::numbers::ln2 / i;
    return static_cast<float>(coefficient);
  }

  HWY_INLINE Floats Value() const { return hn::MulAdd(power, excess, power); }
  HWY_INLINE Floats LessOne() const { return hn::MulAdd(power, excess, power - Splat(1)); }

  Floats power, excess;
};

HWY_INLINE Floats Exp(Floats x) { return Exponential<kFullDegree>(x).Value(); }

// tanh(x / 2), with a small relative error even near zero.
HWY_INLINE Floats TanhOfHalf(Floats x) {
  const Floats saturated = Splat(40);
  const Floats less_one = Exponential<kFullDegree>(hn::IfThenElse(x > saturated, saturated, x)).LessOne();
  return less_one / (less_one + Splat(2));
}

// From a product of q and k to its logit, before masking.
class LogitScale {
 public:
  HWY_INLINE explicit LogitScale(const AttentionProblem& problem)
      : scale_(problem.soft_cap != 0 ? problem.logit_scale * 2 / problem.soft_cap : problem.logit_scale),
        cap_(problem.soft_cap) {}

  HWY_INLINE bool is_capped() const { return cap_ != 0; }
  HWY_INLINE Floats Apply(Floats score, bool is_capped) const {
    return is_capped ? Splat(cap_) * TanhOfHalf(score * Splat(scale_)) : score * Splat(scale_);
  }

 private:
  float scale_, cap_;
};

// `masks` is 0 for a key that is seen. One of -infinity hides even a logit that is NaN.
HWY_INLINE Floats Masked(Floats logits, Floats masks) {
  return hn::IfThenElse(masks == Splat(-kInfinity), masks, logits + masks);
}

HWY_INLINE bool Outgrows(Floats logits, Floats bases) {
  return !hn::AllFalse(kFloats, logits - bases > Splat(kBaseSlack));
}

HWY_INLINE void ScaleSums(attention::RowState& state, Floats factor, int64_t size) {
  for (float* sums = state.sums(); sums < state.sums() + size; sums += kLanes) {
    hn::Store(hn::Load(kFloats, sums) * factor, kFloats, sums);
  }
}

// Returns the factor by which the sums must shrink.
HWY_INLINE Floats RaiseBases(attention::RowState& state, Floats bases) {
  const Floats factor = Exp(hn::Load(kFloats, state.bases) - bases);
  hn::Store(bases, kFloats, state.bases);
  hn::Store(hn::Load(kFloats, state.weights) * factor, kFloats, state.weights);
  return factor;
}

HWY_NOINLINE inline void Rebase(attention::RowState& state, float base, int64_t size) {
  ScaleSums(state, RaiseBases(state, Splat(base)), size);
}

// Stores the weights of two vectors of logits, and returns their sum.
HWY_INLINE Floats StoreWeights(Floats low, Floats high, Floats bases, void* row, int64_t position) {
  low = Exponential<kWeightDegree>(low - bases).Value();
  high = Exponential<kWeightDegree>(high - bases).Value();
  StoreWorking(low, high, row, position);
  return low + high;
}

// Turns scores into logits, and returns the largest in each lane. The row sees keys [first, end).
template <bool kIsCapped>
HWY_INLINE Floats MakeLogits(const AttentionProblem& problem, float* scores, int64_t keys, int64_t first,
                             int64_t end) {
  const LogitScale scale(problem);
  const auto logits_at = [&](int64_t key) { return scale.Apply(hn::Load(kFloats, scores + key), kIsCapped); };
  Floats largest = Splat(-kInfinity);
  int64_t key = 0;
  for (; first == 0 && key + 2 * kLanes <= end; key += 2 * kLanes) {
    const Floats low = logits_at(key), high = logits_at(key + kLanes);
    hn::Store(low, kFloats, scores + key);
    hn::Store(high, kFloats, scores + key + kLanes);
    largest = hn::Max(largest, hn::Max(low, high));
  }
  for (const int64_t padded = RoundUp(keys, 2 * kLanes); key < padded; key += kLanes) {
    const Floats index = hn::Iota(kFloats, 0) + Splat(static_cast<float>(key));
    const auto below = [&](int64_t limit) { return index < Splat(static_cast<float>(limit)); };
    const Floats masks = hn::IfThenZeroElse(hn::AndNot(below(first), below(end)), Splat(problem.mask_value));
    const Floats logits = Masked(logits_at(key), hn::IfThenElse(below(keys), masks, Splat(-kInfinity)));
    hn::Store(logits, kFloats, scores + key);
    largest = hn::Max(largest, logits);
  }
  return largest;
}

inline void Softmax(const AttentionProblem& shared_problem, const attention::Scores& shared_block,
                    int64_t origin) {
  const AttentionProblem problem = shared_problem;  // Which the stores below cannot be taken to change.
  const attention::Scores block = shared_block;
  const int64_t group = problem.group_size();
  int64_t position = FloorDivide(origin, group), rows_left = group - FloorModulo(origin, group);
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto within_block = [&](int64_t key) { return std::clamp<int64_t>(key, 0, block.keys); };
    const int64_t first = problem.window != 0 ? within_block(position - problem.window + 1) : 0;
    const int64_t end = problem.is_causal ? within_block(position + 1) : block.keys;
    if (--rows_left == 0) ++position, rows_left = group;

    float* const scores = block.values[row];
    attention::RowState& state = *block.states[row];
    const Floats largest = problem.soft_cap != 0 ? MakeLogits<true>(problem, scores, block.keys, first, end)
                                                 : MakeLogits<false>(problem, scores, block.keys, first, end);
    if (Outgrows(largest, hn::Load(kFloats, state.bases))) {
      Rebase(state, hn::ReduceMax(kFloats, largest), problem.head_size);
    }

    const Floats bases = hn::Load(kFloats, state.bases);
    Floats total = hn::Load(kFloats, state.weights);
    for (int64_t key = 0; key < block.keys; key += 2 * kLanes) {
      total = total + StoreWeights(hn::Load(kFloats, scores + key), hn::Load(kFloats, scores + key + kLanes),
                                   bases, scores, key);
    }
    hn::Store(total, kFloats, state.weights);
  }
}

inline void Finish(const AttentionProblem& problem, attention::Rows<attention::RowState> pieces,
                   int64_t count, char* out) {
  attention::RowState& merged = *pieces[0];
  const int64_t size = problem.head_size;
  Floats total = hn::Load(kFloats, merged.weights);
  if (count > 1) {
    float base = merged.bases[0];
    for (int64_t i = 1; i < count; ++i) base = std::max(base, pieces[i]->bases[0]);
    Rebase(merged, base, size);
    total = hn::Load(kFloats, merged.weights);
    for (int64_t i = 1; i < count; ++i) {
      const Floats factor = Exp(Splat(pieces[i]->bases[0] - base));
      total = hn::MulAdd(hn::Load(kFloats, pieces[i]->weights), factor, total);
      for (int64_t at = 0; at < size; at += kLanes) {
        const Floats sums = hn::Load(kFloats, merged.sums() + at);
        hn::Store(hn::MulAdd(hn::Load(kFloats, pieces[i]->sums() + at), factor, sums), kFloats,
                  merged.sums() + at);
      }
    }
  }
  const Floats scale = Splat(problem.output_scale) / hn::SumOfLanes(kFloats, total);
  HWY_ALIGN float padded[AttentionProblem::kMaxHeadSize];
  void* const row = size % kLanes == 0 ? out : static_cast<void*>(padded);
  for (int64_t at = 0; at < size; at += kLanes) {
    StoreAs(problem.query_type, hn::Load(kFloats, merged.sums() + at) * scale, row, at);
  }
  if (row != out) std::memcpy(out, padded, size * ByteWidth(problem.query_type));
}

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
