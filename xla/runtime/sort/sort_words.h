#pragma once

#include <cstdint>

namespace kiln::sort {

// Sorts uint32_t or uint64_t into ascending order, on the pool if `threaded` and there are many.
template <typename Word>
void SortWords(Word* words, int64_t count, bool threaded);

}  // namespace kiln::sort
