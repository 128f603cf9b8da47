#include "xla/runtime/sort/top_k.h"

#include <algorithm>
#include <limits>

#include "xla/base/arithmetic.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/sort/flips.h"
#include "xla/runtime/sort/sort_words.h"
#include "xla/runtime/sort/stable_order.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/sort/top_k.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::sort::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Values become keys on the fly, of which the least are wanted.
template <typename Word>
class Selector {
 public:
  explicit Selector(const TopKProblem& problem) : length_(problem.length), k_(problem.k) {
    const Word sign = problem.is_unsigned ? 0 : kAll - kAll / 2, direction = problem.largest ? kAll : 0;
    to_key_ = {.if_clear = sign ^ direction, .if_set = (problem.is_float ? kAll : sign) ^ direction};
  }

  bool Select(const Word* in, int64_t rows, Word* values, int32_t* positions) const {
    const bool is_short = length_ <= kMaxShortRow;
    const int64_t batch = is_short ? 1024 / length_ : 1, capacity = batch * length_ + kLanes;
    const Scratch scratch(capacity * (2 * sizeof(Word) + sizeof(Position)));
    Word* const keys = scratch.data<Word>();
    if (keys == nullptr) return false;
    Word* const candidates = keys + capacity;
    Position* const order = reinterpret_cast<Position*>(candidates + capacity);

    for (; rows > 0; rows -= batch) {
      const int64_t count = std::min(batch, rows);
      if (is_short) {
        MakeKeys(in, count * length_, keys);
        OrderShortRows(keys, count, length_, order);
      } else if (4 * k_ + kLanes > length_) {
        MakeKeys(in, length_, keys);
        if (!StableOrder(keys, length_, order, /*threaded=*/false)) return false;
      } else {
        const int64_t kept = Filter(in, Bound(in, keys), keys, candidates);
        if (!StableOrder(keys, kept, order, /*threaded=*/false)) return false;
        for (int64_t i = 0; i < k_; ++i) order[i] = candidates[order[i]];
      }
      for (int64_t row = 0, k = k_; row < count; ++row, in += length_) {
        for (const Position* position = order + row * length_; position < order + row * length_ + k;
             ++position) {
          *values++ = in[*position];
          *positions++ = *position;
        }
      }
    }
    return true;
  }

 private:
  using D = hn::ScalableTag<Word>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr Word kAll = std::numeric_limits<Word>::max();

  static HWY_INLINE V KeysOf(V values, Flips<Word> flips) {
    const hn::RebindToSigned<D> as_signed;
    const V is_set = hn::BitCast(D(), hn::BroadcastSignBit(hn::BitCast(as_signed, values)));
    return hn::Xor(values,
                   hn::BitwiseIfThenElse(is_set, hn::Set(D(), flips.if_set), hn::Set(D(), flips.if_clear)));
  }

  void MakeKeys(const Word* in, int64_t count, Word* keys) const {
    const Flips<Word> to_key = to_key_;
    for (int64_t i = 0; i < count; ++i) keys[i] = to_key(in[i]);
  }

  // A key that the k-th least does not exceed: the k-th least of the minima of some disjoint groups. With 4 k
  // groups few other keys are below it, and since the groups are strided that holds for sorted rows too.
  Word Bound(const Word* in, Word* minima) const {
    const Flips<Word> to_key = to_key_;
    const int64_t groups = RoundUp(4 * k_, kLanes), whole = length_ / kLanes * kLanes;
    // A strip of the row at a time, so that it is read from memory in order.
    const int64_t strip = groups * std::max<int64_t>(4096 / groups, 1);
    std::fill_n(minima, groups, kAll);
    for (int64_t begin = 0; begin < whole; begin += strip) {
      const int64_t end = std::min(begin + strip, whole);
      for (int64_t group = 0; group < groups; group += kLanes) {
        V least = hn::LoadU(D(), minima + group);
        for (int64_t i = begin + group; i < end; i += groups) {
          least = hn::Min(least, KeysOf(hn::LoadU(D(), in + i), to_key));
        }
        hn::StoreU(least, D(), minima + group);
      }
    }
    SelectWord(minima, groups, k_ - 1);
    return minima[k_ - 1];
  }

  // Collects keys that include the k least, and their positions, in the row's order. Returns how many.
  int64_t Filter(const Word* in, Word bound, Word* keys, Word* positions) const {
    const Flips<Word> to_key = to_key_;
    const int64_t length = length_, k = k_;
    int64_t count = 0, i = 0;
    const auto scan = [&](auto passes, int64_t enough) HWY_ATTR {
      for (; i < length && count < enough; i += kLanes) {
        const bool is_whole = i + kLanes <= length;
        const V vector = KeysOf(
            HWY_LIKELY(is_whole) ? hn::LoadU(D(), in + i) : hn::LoadN(D(), in + i, length - i), to_key);
        hn::Mask<D> mask = passes(vector, hn::Set(D(), bound));
        if (HWY_LIKELY(hn::AllFalse(D(), mask))) continue;
        if (!is_whole) mask = hn::And(mask, hn::FirstN(D(), length - i));
        hn::StoreU(hn::Compress(vector, mask), D(), keys + count);
        hn::StoreU(hn::Compress(hn::Iota(D(), i), mask), D(), positions + count);
        count += hn::CountTrue(D(), mask);
      }
    };
    scan([](V a, V b) HWY_ATTR { return hn::Le(a, b); }, k);
    // Later ties with the bound cannot win.
    scan([](V a, V b) HWY_ATTR { return hn::Lt(a, b); }, length);
    return count;
  }

  int64_t length_, k_;
  Flips<Word> to_key_;
};

template <typename Word>
bool SelectRows(const TopKProblem& problem, const void* in, int64_t begin, int64_t end, void* values,
                int32_t* positions) {
  return Selector<Word>(problem).Select(static_cast<const Word*>(in) + begin * problem.length, end - begin,
                                        static_cast<Word*>(values) + begin * problem.k,
                                        positions + begin * problem.k);
}

}  // namespace
}  // namespace kiln::sort::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::sort {

HWY_EXPORT_T(Select32, SelectRows<uint32_t>);
HWY_EXPORT_T(Select64, SelectRows<uint64_t>);

bool SelectTopK(const TopKProblem& problem, const void* in, void* values, int32_t* positions) {
  if (problem.rows == 0 || problem.k == 0) return true;
  const int64_t row_cost = problem.length + 32 * std::min(problem.length, kMaxShortRow + problem.k);
  return TryEachRange(problem.rows, row_cost, /*threaded=*/true, [&](int64_t begin, int64_t end) {
    return problem.element_size == 4
               ? HWY_DYNAMIC_DISPATCH_T(Select32)(problem, in, begin, end, values, positions)
               : HWY_DYNAMIC_DISPATCH_T(Select64)(problem, in, begin, end, values, positions);
  });
}

}  // namespace kiln::sort
#endif
