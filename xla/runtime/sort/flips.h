#pragma once

#include <cstdint>

namespace kiln::sort {

// Flips one set of bits in words whose top bit is clear, and another in the rest. Integers and floats become
// unsigned keys in this way, ascending or descending, and keys become values again.
template <typename Word>
struct Flips {
  Word operator()(Word word) const { return word ^ (word >> (8 * sizeof(Word) - 1) ? if_set : if_clear); }

  Word if_clear = 0, if_set = 0;
};

}  // namespace kiln::sort
