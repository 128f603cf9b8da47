#include "xla/runtime/sort/sort_words.h"

#include "hwy/contrib/sort/vqsort.h"
#include "xla/base/thread_pool.h"

namespace kiln::sort {
namespace {

constexpr int64_t kLeastWordsToSplit = 1 << 15;

// Selection leaves the words on either side of a position independent, and costs much less than sorting.
template <typename Word>
void SortOn(int threads, Word* words, int64_t count) {
  if (threads == 1 || count < kLeastWordsToSplit) return hwy::VQSort(words, count, hwy::SortAscending());
  const int low_threads = threads / 2;
  const int64_t low_count = count * low_threads / threads;
  hwy::VQSelect(words, count, low_count, hwy::SortAscending());
  ParallelFor(2, [&](int64_t side) {
    if (side == 0) return SortOn(low_threads, words, low_count);
    SortOn(threads - low_threads, words + low_count, count - low_count);
  });
}

}  // namespace

template <typename Word>
void SortWords(Word* words, int64_t count, bool threaded) {
  SortOn(threaded ? ThreadCount() : 1, words, count);
}

template void SortWords(uint32_t*, int64_t, bool);
template void SortWords(uint64_t*, int64_t, bool);

}  // namespace kiln::sort
