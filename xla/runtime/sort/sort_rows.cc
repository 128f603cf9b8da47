#include "xla/runtime/sort/sort_rows.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/sort/flips.h"
#include "xla/runtime/sort/sort_words.h"
#include "xla/runtime/sort/stable_order.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/sort/sort_rows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::sort::HWY_NAMESPACE {
namespace {

// Elements begin ... end - 1 of each of `rows` rows from `first_row` on.
struct Part {
  int64_t first_row, rows, length, begin, end;
};

template <int kSize>
void GatherAs(const Operand& operand, const Position* order, Part part) {
  using Element = std::array<std::byte, kSize>;
  const Element* in = static_cast<const Element*>(operand.in) + part.first_row * part.length;
  Element* out = static_cast<Element*>(operand.out) + part.first_row * part.length;
  for (int64_t row = 0; row < part.rows; ++row, in += part.length, out += part.length, order += part.length) {
    for (int64_t i = part.begin; i < part.end; ++i) out[i] = in[order[i]];
  }
}

void Gather(absl::Span<const Operand> operands, const Position* order, Part part) {
  for (const Operand& operand : operands) {
    constexpr std::array kBySize = {GatherAs<1>, GatherAs<2>, GatherAs<4>, GatherAs<8>, GatherAs<16>};
    kBySize[hwy::FloorLog2(operand.element_size)](operand, order, part);
  }
}

// The flips that turn every key into its value, if there are such.
template <typename Key>
std::optional<Flips<Key>> FindFlips(const Key* keys, const Key* values, int64_t count) {
  constexpr int kTopBit = 8 * sizeof(Key) - 1;
  // Each bit must be flipped always or never, and the first elements settle most rows that have no flips.
  Flips<Key> flipped, kept;
  for (int64_t begin = 0, end; begin < count; begin = end) {
    end = begin == 0 ? std::min<int64_t>(count, 64) : count;
    for (int64_t i = begin; i < end; ++i) {
      const Key is_set = -(keys[i] >> kTopBit), difference = keys[i] ^ values[i];
      flipped.if_set |= difference & is_set, kept.if_set |= ~difference & is_set;
      flipped.if_clear |= difference & ~is_set, kept.if_clear |= ~difference & ~is_set;
    }
    if ((flipped.if_set & kept.if_set) != 0 || (flipped.if_clear & kept.if_clear) != 0) return std::nullopt;
  }
  return flipped;
}

// Positions need not be tracked if there are only keys, or keys and values that follow from them. That is so
// for integers, and for floats unless the keys have merged zeros or NaNs of different bits.
template <typename Key>
bool SortKeysAlone(absl::Span<const Operand> operands, int64_t row, int64_t length, bool threaded) {
  if (operands.size() > 2 || operands.back().element_size != sizeof(Key)) return false;
  const Key* keys = static_cast<const Key*>(operands[0].in) + row * length;
  const std::optional<Flips<Key>> flips =
      FindFlips(keys, static_cast<const Key*>(operands.back().in) + row * length, length);
  if (!flips) return false;
  Key* sorted = static_cast<Key*>(operands[0].out) + row * length;
  std::copy_n(keys, length, sorted);
  SortWords(sorted, length, threaded);
  if (operands.size() == 1) return true;
  Key* values = static_cast<Key*>(operands[1].out) + row * length;
  const Flips<Key> to_value = *flips;
  for (int64_t i = 0; i < length; ++i) values[i] = to_value(sorted[i]);
  return true;
}

template <typename Key>
bool SortRange(absl::Span<const Operand> operands, int64_t begin, int64_t end, int64_t length,
               bool threaded) {
  const Key* keys = static_cast<const Key*>(operands[0].in);
  if (length <= kMaxShortRow) {
    Position order[1024];
    for (int64_t row = begin, rows; row < end; row += rows) {
      rows = std::min(std::ssize(order) / length, end - row);
      OrderShortRows(keys + row * length, rows, length, order);
      Gather(operands, order, {row, rows, length, 0, length});
    }
    return true;
  }
  for (int64_t row = begin; row < end; ++row) {
    if (SortKeysAlone<Key>(operands, row, length, threaded)) continue;
    const Scratch scratch(length * sizeof(Position));
    Position* order = scratch.data<Position>();
    if (order == nullptr || !StableOrder(keys + row * length, length, order, threaded)) return false;
    ForEachRange(length, /*item_bytes=*/8, threaded, [&](int64_t first, int64_t last) HWY_ATTR {
      Gather(operands, order, {row, 1, length, first, last});
    });
  }
  return true;
}

}  // namespace
}  // namespace kiln::sort::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::sort {

HWY_EXPORT_T(SortByU32, SortRange<uint32_t>);
HWY_EXPORT_T(SortByU64, SortRange<uint64_t>);

bool SortRows(absl::Span<const Operand> operands, int64_t rows, int64_t length) {
  if (rows == 0 || length == 0) return true;
  const bool within_rows = IsTooFewToShare(rows) && length >= 1 << 15;
  return TryEachRange(rows, 32 * length, !within_rows, [&](int64_t begin, int64_t end) {
    return operands[0].element_size == 4
               ? HWY_DYNAMIC_DISPATCH_T(SortByU32)(operands, begin, end, length, within_rows)
               : HWY_DYNAMIC_DISPATCH_T(SortByU64)(operands, begin, end, length, within_rows);
  });
}

}  // namespace kiln::sort
#endif
