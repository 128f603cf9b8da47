#include "xla/runtime/sort/sort_words.h"

#include "xla/base/thread_pool.h"

// Highway's sort is compiled here, since its own library is shared and native output cannot take that along.
#define VQSORT_ONLY_STATIC 1
// Compressing straight to memory is very slow on Zen 4, and Highway avoids it on recent Xeons too.
#define HWY_X86_SLOW_COMPRESS_STORE 1
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/sort/sort_words.cc"
#include "hwy/foreach_target.h"

// After foreach_target.h.
#include "hwy/contrib/sort/vqsort-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::sort::HWY_NAMESPACE {
namespace {

template <typename Word>
void Sort(Word* words, int64_t count) {
  hwy::HWY_NAMESPACE::VQSortStatic(words, count, hwy::SortAscending());
}

template <typename Word>
void Select(Word* words, int64_t count, int64_t position) {
  hwy::HWY_NAMESPACE::VQSelectStatic(words, count, position, hwy::SortAscending());
}

}  // namespace
}  // namespace kiln::sort::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::sort {
namespace {

constexpr int64_t kLeastWordsToSplit = 1 << 15;

// Selection leaves the words on either side of a position independent, and costs much less than sorting.
template <typename Word>
void SortOn(int threads, Word* words, int64_t count) {
  if (threads == 1 || count < kLeastWordsToSplit) {
    HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Sort<Word>)(words, count);
    return;
  }
  const int low_threads = threads / 2;
  const int64_t low_count = count * low_threads / threads;
  SelectWord(words, count, low_count);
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

template <typename Word>
void SelectWord(Word* words, int64_t count, int64_t position) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Select<Word>)(words, count, position);
}

template void SelectWord(uint32_t*, int64_t, int64_t);
template void SelectWord(uint64_t*, int64_t, int64_t);
template void SortWords(uint32_t*, int64_t, bool);
template void SortWords(uint64_t*, int64_t, bool);

}  // namespace kiln::sort
#endif
