#include "xla/runtime/sort/stable_order.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/sort/sort_words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/sort/stable_order.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::sort::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A key's rank is the number of keys that go before it, and counting them takes no branches.
template <typename Key>
void RankRows(const Key* keys, int64_t rows, int64_t count, Position* order) {
  const hn::ScalableTag<Key> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto one = hn::Set(d, 1);
  for (; rows > 0; --rows, keys += count, order += count) {
    HWY_ALIGN Key ranks[kMaxShortRow];
    for (int64_t first = 0; first < count; first += kLanes) {
      const int64_t last = std::min(first + kLanes, count);
      const auto own = hn::LoadN(d, keys + first, last - first);
      auto rank = hn::Zero(d), lane = hn::Iota(d, 0), position = hn::Zero(d);
      for (int64_t j = 0; j < first; ++j) {
        rank = hn::MaskedAddOr(rank, hn::Le(hn::Set(d, keys[j]), own), rank, one);
      }
      for (int64_t j = first; j < last; ++j, position = hn::Add(position, one)) {
        const auto other = hn::Set(d, keys[j]);
        rank = hn::MaskedAddOr(
            rank, hn::Or(hn::Lt(other, own), hn::MaskedEq(hn::Lt(position, lane), other, own)), rank, one);
      }
      for (int64_t j = last; j < count; ++j) {
        rank = hn::MaskedAddOr(rank, hn::Lt(hn::Set(d, keys[j]), own), rank, one);
      }
      hn::Store(rank, d, ranks + first);
    }
    for (int64_t i = 0; i < count; ++i) order[ranks[i]] = i;
  }
}

// Orders the positions, which are ascending, of keys that agreed in their leading bits.
template <typename Key>
bool BreakTies(const Key* keys, Position* positions, int64_t count) {
  if (count <= 4) {
    for (int64_t i = 1; i < count; ++i) {
      for (int64_t j = i; j > 0 && keys[positions[j]] < keys[positions[j - 1]]; --j) {
        std::swap(positions[j], positions[j - 1]);
      }
    }
    return true;
  }
  const Scratch scratch(count * (sizeof(Key) + sizeof(Position)));
  Key* tied = scratch.data<Key>();
  if (tied == nullptr) return false;
  Position* order = reinterpret_cast<Position*>(tied + count);
  for (int64_t i = 0; i < count; ++i) tied[i] = keys[positions[i]];
  if (!StableOrder(tied, count, order, /*threaded=*/false)) return false;
  for (int64_t i = 0; i < count; ++i) order[i] = positions[order[i]];
  std::copy_n(order, count, positions);
  return true;
}

// The first i from `begin` on at which words i and i + 1 differ by less than `limit` in their bits, or `end`.
template <typename Word>
int64_t FindTie(const Word* words, int64_t begin, int64_t end, Word limit) {
  const hn::ScalableTag<Word> d;
  for (; begin + hn::Lanes(d) <= end; begin += hn::Lanes(d)) {
    const auto tied =
        hn::Lt(hn::Xor(hn::LoadU(d, words + begin), hn::LoadU(d, words + begin + 1)), hn::Set(d, limit));
    if (!hn::AllFalse(d, tied)) return begin + hn::FindKnownFirstTrue(d, tied);
  }
  while (begin < end && (words[begin] ^ words[begin + 1]) >= limit) ++begin;
  return begin;
}

template <typename Word, typename Key>
void PackWords(const Key* keys, Key least, int dropped_bits, int position_bits, int64_t begin, int64_t end,
               Word* words) {
  for (int64_t i = begin; i < end; ++i) {
    words[i] = static_cast<Word>((keys[i] - least) >> dropped_bits) << position_bits | static_cast<Word>(i);
  }
}

// Sorts words that hold as many leading bits of key - least as fit above a position.
template <typename Word, typename Key>
bool OrderAs(const Key* keys, int64_t count, Key least, int key_bits, int position_bits, Position* order,
             bool threaded) {
  const int dropped_bits = std::max<int>(key_bits + position_bits - 8 * sizeof(Word), 0);
  const Word limit = Word{1} << position_bits;
  const Scratch scratch(count * sizeof(Word));
  Word* const words = scratch.data<Word>();
  if (words == nullptr) return false;
  ForEachRange(count, /*item_bytes=*/2, threaded, [=](int64_t begin, int64_t end) HWY_ATTR {
    PackWords(keys, least, dropped_bits, position_bits, begin, end, words);
  });
  SortWords(words, count, threaded);
  ForEachRange(count, /*item_bytes=*/2, threaded, [=](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t i = begin; i < end; ++i) order[i] = words[i] & (limit - 1);
  });
  if (dropped_bits == 0) return true;
  for (int64_t begin = 0, end; (begin = FindTie(words, begin, count - 1, limit)) < count - 1; begin = end) {
    for (end = begin + 2; end < count && (words[begin] ^ words[end]) < limit;) ++end;
    if (!BreakTies(keys, order + begin, end - begin)) return false;
  }
  return true;
}

template <typename Key>
bool Order(const Key* keys, int64_t count, Position* order, bool threaded) {
  Key least = keys[0], most = keys[0];
  for (int64_t i = 0; i < count; ++i) least = std::min(least, keys[i]), most = std::max(most, keys[i]);
  if (least == most) {
    std::iota(order, order + count, 0);
    return true;
  }
  // Narrow words sort twice as fast, which pays for a few ties.
  constexpr int kMostPositionBitsWithTies = 12;
  const int key_bits = std::bit_width(most - least), position_bits = std::bit_width<uint64_t>(count - 1);
  return key_bits + position_bits <= 32 || position_bits <= kMostPositionBitsWithTies
             ? OrderAs<uint32_t>(keys, count, least, key_bits, position_bits, order, threaded)
             : OrderAs<uint64_t>(keys, count, least, key_bits, position_bits, order, threaded);
}

}  // namespace
}  // namespace kiln::sort::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::sort {

template <typename Key>
bool StableOrder(const Key* keys, int64_t count, Position* order, bool threaded) {
  if (count <= kMaxShortRow) {
    OrderShortRows(keys, 1, count, order);
    return true;
  }
  HWY_EXPORT_T(OrderTable, Order<Key>);
  return HWY_DYNAMIC_DISPATCH_T(OrderTable)(keys, count, order, threaded);
}

template <typename Key>
void OrderShortRows(const Key* keys, int64_t rows, int64_t count, Position* order) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(RankRows<Key>)(keys, rows, count, order);
}

template bool StableOrder(const uint32_t*, int64_t, Position*, bool);
template bool StableOrder(const uint64_t*, int64_t, Position*, bool);
template void OrderShortRows(const uint32_t*, int64_t, int64_t, Position*);
template void OrderShortRows(const uint64_t*, int64_t, int64_t, Position*);

}  // namespace kiln::sort
#endif
