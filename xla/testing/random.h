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
  static constexpr int kLargestWholeNumber = 8;  // Among the floats of an Array.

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
  ElementType Type();                // Any that has a zero.
  ElementType IndexType();

  // The compiler's thresholds, vectors and tiles are powers of two and small multiples of them. A size is
  // mostly one of those or next to one, and in the upper part of the range from 1 to `most`.
  int64_t Size(int64_t most);
  // Their product tends towards `most_elements`. One is zero at times.
  Dimensions Sizes(int64_t rank, int64_t most_elements);

  // Floats are small whole numbers, and a few NaNs, infinities and negative zeros unless they are complex or
  // must be finite. Integers may be anything.
  Literal Array(const Shape& shape, bool is_finite = false);
  // Of a real float type: fractions, ties of every rounding, the limits of the integer types, and special
  // values. None is so small that a sum or a conversion would give a subnormal f32.
  Literal Fractions(const Shape& shape);
  uint64_t EdgeBits();  // Next to a power of two, or to its negative.

 private:
  void AddSpecialValues(Literal& array);

  std::mt19937_64 engine_;
};

}  // namespace kiln
