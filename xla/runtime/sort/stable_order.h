// The permutation that sorts a row of keys: uint32_t or uint64_t.
#pragma once

#include <cstdint>

namespace kiln::sort {

using Position = uint32_t;

// Fills `order` with the positions of the keys, ascending by key and then by position. False if memory ran
// out.
template <typename Key>
[[nodiscard]] bool StableOrder(const Key* keys, int64_t count, Position* order, bool threaded);

// A bound on the Scratch that a thread holds to sort a row or take its top k, with ties broken level by
// level.
constexpr int64_t MostSortScratch(int64_t length, int64_t key_size) {
  return 12 * key_size * (length + 1024);
}

// Up to this many keys are ordered faster by comparing all pairs.
inline constexpr int64_t kMaxShortRow = 32;

// StableOrder of each of `rows` consecutive short rows.
template <typename Key>
void OrderShortRows(const Key* keys, int64_t rows, int64_t count, Position* order);

}  // namespace kiln::sort
