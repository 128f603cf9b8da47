// Random choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

#include "xla/base/literal.h"

namespace kiln {

class Random {
 public:
  static constexpr int kLargestWholeNumber = 8;  // Among the floats of an array.

  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t Below(int64_t limit) { return engine_() % limit; }
  int64_t Between(int64_t least, int64_t greatest) { return least + Below(greatest - least + 1); }
  bool OneIn(int64_t count) { return Below(count) == 0; }
  template <typename List>
  auto Among(const List& choices) {
    return std::data(choices)[Below(std::size(choices))];
  }
  template <typename Choice>
  Choice Among(std::initializer_list<Choice> choices) {
    return choices.begin()[Below(choices.size())];
  }

  Dimensions Permutation(int64_t count);
  Dimensions Subset(int64_t count);  // Of the numbers below `count`, ascending.
  ElementType Type();
  // Sizes cluster around the vector widths, and their product tends towards `most_elements`.
  Dimensions Sizes(int64_t rank, int64_t most_elements);
  // Mostly small whole numbers. Some arrays have a few extreme integers, or NaNs, infinities and negative
  // zeros.
  Literal Array(const Shape& shape);

 private:
  std::mt19937_64 engine_;
};

}  // namespace kiln
