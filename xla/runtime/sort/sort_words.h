#pragma once

#include <cstdint>

namespace kiln::sort {

// Sorts uint32_t or uint64_t into ascending order, on the pool if `threaded` and there are many.
template <typename Word>
void SortWords(Word* words, int64_t count, bool threaded);

// Puts at `position` the word that sorting would, with none greater before it and none less after it.
template <typename Word>
void SelectWord(Word* words, int64_t count, int64_t position);

}  // namespace kiln::sort
