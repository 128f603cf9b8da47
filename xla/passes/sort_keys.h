// What a sort's comparator orders by, and unsigned integers that order in the same way.
#pragma once

#include <optional>
#include <vector>

#include "xla/hlo/builder.h"

namespace kiln {

struct SortKey {
  Value value;  // Of any type but a complex one.
  bool descending = false;
  bool total_order = false;  // Otherwise the two zeros are equal. NaNs, which have no order then, get one.
};

// The keys, most significant first, of a comparator that is f(a) < f(b) or f(a) > f(b) for some f, or a
// lexicographic chain of those. Their values are the f(a) in the comparator.
std::optional<std::vector<SortKey>> FindSortKeys(const Computation& comparator);

// Packs arrays of keys into as few arrays of u32 or u64 as it can, whose ascending, lexicographic order is
// theirs.
Values PackSortKeys(Builder& builder, absl::Span<const SortKey> keys);

}  // namespace kiln
