// Moves lines between an array and the lanes of blocks. Compiled once for each target.
#if defined(KILN_FFT_BLOCK_IO_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_FFT_BLOCK_IO_INL_H_
#undef KILN_FFT_BLOCK_IO_INL_H_
#else
#define KILN_FFT_BLOCK_IO_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"
#include "xla/runtime/fft/complex-inl.h"
#include "xla/runtime/fft/line_plan.h"
#include "xla/runtime/fft/prefetcher.h"
#include "xla/runtime/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::fft::HWY_NAMESPACE {

// For arrays [outer][point][inner], and blocks that lie `block_size` vectors apart.
template <typename T>
class BlockIo {
 public:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  BlockIo(const Port& port, int64_t inner, int64_t block_size)
      : vectors_(port.vectors.data()),
        numbers_(port.vectors.size()),
        parts_(port.parts),
        inner_(inner),
        block_size_(block_size) {}

  // Fills as many blocks as the lines first ... first + count - 1 need. Lanes without a line become zero.
  void Load(const T* array, int64_t first, int64_t count, V* blocks) const {
    for (int64_t lines; count > 0; first += lines, count -= lines, blocks += lines / kLanes * block_size_) {
      const T* start = array + Offset(first);
      if ((lines = WholeBlocksSideBySide(first, count)) > 0) {
        LoadRows(start, inner_ * parts_, {0, numbers_, lines, blocks});
      } else if (lines = std::min(count, kLanes); inner_ > 1) {
        LoadRuns(array, first, lines, blocks);
      } else if (lines == kLanes && numbers_ >= kLanes) {
        LoadTransposed<true>(start, lines, blocks);
      } else {
        LoadTransposed<false>(start, lines, blocks);
      }
    }
  }

  // Streaming stores bypass the caches, and so save reading what they overwrite.
  bool CanStream(const T* array) const {
    return hn::IsAligned(D(), array) && (inner_ == 1 ? numbers_ : inner_ * parts_) % kLanes == 0;
  }

  template <bool kStream>
  void Store(T* array, int64_t first, int64_t count, V* blocks, T scale) const {
    const V factor = hn::Set(D(), scale);
    for (int64_t lines; count > 0; first += lines, count -= lines, blocks += lines / kLanes * block_size_) {
      T* start = array + Offset(first);
      if ((lines = WholeBlocksSideBySide(first, count)) > 0) {
        StoreRows<kStream>(start, inner_ * parts_, {0, numbers_, lines, blocks}, factor);
      } else if (lines = std::min(count, kLanes); inner_ > 1) {
        StoreRuns(array, first, lines, blocks, factor);
      } else if (lines == kLanes && numbers_ >= kLanes) {
        StoreTransposed<true, kStream>(start, lines, blocks, factor);
      } else {
        StoreTransposed<false, false>(start, lines, blocks, factor);
      }
    }
  }

  // The memory of the block that starts at line `first`, less what it shares with the block before.
  CacheLinePairs MemoryOf(const T* array, int64_t first) const {
    constexpr int64_t kPairBytes = 2 * kCacheLineBytes;
    const uintptr_t address =
        reinterpret_cast<uintptr_t>(array) + Offset(first) * sizeof(T) + kCacheLineBytes - 1;
    if (inner_ == 1)
      return {address, kCacheLineBytes, kPairBytes, numbers_ * int64_t{sizeof(V)} / kPairBytes};
    const int64_t row_bytes = inner_ * sizeof(T);
    return {address, parts_ == 2 ? int64_t{sizeof(V)} : row_bytes, 2 * row_bytes, numbers_ / 2};
  }

 private:
  static constexpr int64_t kStagedNumbers = 64;

  // The numbers begin ... end - 1 of lines that fill whole blocks.
  struct Rows {
    int64_t begin, end, lines;
    V* blocks;
  };

  int64_t Offset(int64_t line) const { return line / inner_ * inner_ * numbers_ + line % inner_ * parts_; }

  int64_t WholeBlocksSideBySide(int64_t first, int64_t count) const {
    return std::min(count, inner_ - first % inner_) / kLanes * kLanes;
  }

  template <bool kStream>
  static HWY_INLINE void Put(V vector, T* to) {
    kStream ? hn::Stream(vector, D(), to) : hn::StoreU(vector, D(), to);
  }

  // Contiguous lines go through square tiles. A whole last tile overlaps the one before it.
  template <bool kWhole>
  HWY_NOINLINE void LoadTransposed(const T* start, int64_t lines, V* block) const {
    const int64_t numbers = numbers_, *const vectors = vectors_;
    for (int64_t next = 0; next < numbers; next += kLanes) {
      const int64_t begin = kWhole ? std::min(next, numbers - kLanes) : next;
      const int64_t size = kWhole ? kLanes : std::min(kLanes, numbers - begin);
      V tile[kLanes];
#pragma unroll
      for (int64_t line = 0; line < kLanes; ++line) {
        const T* from = start + line * numbers + begin;
        tile[line] = kWhole         ? hn::LoadU(D(), from)
                     : line < lines ? hn::LoadN(D(), from, size)
                                    : hn::Zero(D());
      }
      kiln::HWY_NAMESPACE::TransposeTile(D(), tile);
#pragma unroll
      for (int64_t i = 0; i < kLanes; ++i) {
        if (i < size) block[vectors[begin + i]] = tile[i];
      }
    }
  }

  template <bool kWhole, bool kStream>
  HWY_NOINLINE void StoreTransposed(T* start, int64_t lines, const V* block, V factor) const {
    const int64_t numbers = numbers_, *const vectors = vectors_;
    for (int64_t next = 0; next < numbers; next += kLanes) {
      const int64_t begin = kWhole ? std::min(next, numbers - kLanes) : next;
      const int64_t size = kWhole ? kLanes : std::min(kLanes, numbers - begin);
      V tile[kLanes];
#pragma unroll
      for (int64_t i = 0; i < kLanes; ++i)
        tile[i] = hn::Mul(block[vectors[begin + std::min(i, size - 1)]], factor);
      kiln::HWY_NAMESPACE::TransposeTile(D(), tile);
#pragma unroll
      for (int64_t line = 0; line < kLanes; ++line) {
        T* to = start + line * numbers + begin;
        if (kWhole) Put<kStream>(tile[line], to);
        if (!kWhole && line < lines) hn::StoreN(tile[line], D(), to, size);
      }
    }
  }

  // Lines side by side: a row holds one point of each. Visits the pieces of rows, and their places in blocks.
  template <int kParts, typename Pointer, typename Visit>
  HWY_INLINE void ForEachPiece(Pointer row, int64_t stride, Rows rows, Visit visit) const {
    const int64_t block_size = block_size_, *const vectors = vectors_;
    for (int64_t i = rows.begin; i < rows.end; i += kParts, row += stride) {
      V* place = rows.blocks + vectors[i];
      visit(row, place);
      for (int64_t line = kLanes; line < rows.lines; line += kLanes)
        visit(row + line * kParts, place += block_size);
    }
  }

  HWY_NOINLINE void LoadRows(const T* row, int64_t stride, Rows rows) const {
    if (parts_ == 1) {
      return ForEachPiece<1>(row, stride, rows,
                             [](const T* from, V* to) HWY_ATTR { *to = hn::LoadU(D(), from); });
    }
    ForEachPiece<2>(row, stride, rows, [](const T* from, V* to) HWY_ATTR {
      const Slot<T> point = Slot<T>::Load(from);
      to[0] = point.re;
      to[1] = point.im;
    });
  }

  template <bool kStream>
  HWY_NOINLINE void StoreRows(T* row, int64_t stride, Rows rows, V factor) const {
    if (parts_ == 1) {
      return ForEachPiece<1>(row, stride, rows, [=](T* to, const V* from) HWY_ATTR {
        Put<kStream>(hn::Mul(*from, factor), to);
      });
    }
    ForEachPiece<2>(row, stride, rows, [=](T* to, const V* from) HWY_ATTR {
      const Slot<T> point = Slot<T>{from[0], from[1]} * factor;
      Put<kStream>(hn::InterleaveWholeLower(D(), point.re, point.im), to);
      Put<kStream>(hn::InterleaveWholeUpper(D(), point.re, point.im), to + kLanes);
    });
  }

  // Lines that are side by side only in runs have their rows put together in a staging area. This visits
  // the pieces, of at most a vector each: where they are in the array and in that area, and their size.
  template <typename Visit>
  HWY_INLINE void ForEachRun(int64_t first, int64_t lines, Rows rows, Visit visit) const {
    const int64_t parts = parts_, stride = inner_ * parts;
    for (int64_t lane = 0, run; lane < lines; lane += run) {
      run = std::min({lines - lane, inner_ - (first + lane) % inner_, kLanes / parts});
      int64_t offset = Offset(first + lane) + rows.begin * inner_;
      for (int64_t i = 0; i < rows.end - rows.begin; i += parts, offset += stride) {
        visit(offset, i * kLanes + lane * parts, run * parts);
      }
    }
  }

  void LoadRuns(const T* array, int64_t first, int64_t lines, V* block) const {
    HWY_ALIGN T staging[kStagedNumbers * kLanes] = {};
    for (int64_t begin = 0; begin < numbers_; begin += kStagedNumbers) {
      const Rows rows = {begin, std::min(begin + kStagedNumbers, numbers_), kLanes, block};
      ForEachRun(first, lines, rows, [&](int64_t offset, int64_t staged, int64_t size) HWY_ATTR {
        hn::StoreN(hn::LoadN(D(), array + offset, size), D(), staging + staged, size);
      });
      LoadRows(staging, kLanes * parts_, rows);
    }
  }

  void StoreRuns(T* array, int64_t first, int64_t lines, V* block, V factor) const {
    HWY_ALIGN T staging[(kStagedNumbers + 1) * kLanes];
    for (int64_t begin = 0; begin < numbers_; begin += kStagedNumbers) {
      const Rows rows = {begin, std::min(begin + kStagedNumbers, numbers_), kLanes, block};
      StoreRows<false>(staging, kLanes * parts_, rows, factor);
      ForEachRun(first, lines, rows, [&](int64_t offset, int64_t staged, int64_t size) HWY_ATTR {
        hn::StoreN(hn::LoadU(D(), staging + staged), D(), array + offset, size);
      });
    }
  }

  const int64_t* vectors_;
  int64_t numbers_, parts_, inner_, block_size_;
};

}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
