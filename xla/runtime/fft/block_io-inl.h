// Moves lines between an array and the lanes of a block. Compiled once for each target.
#if defined(KILN_FFT_BLOCK_IO_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_FFT_BLOCK_IO_INL_H_
#undef KILN_FFT_BLOCK_IO_INL_H_
#else
#define KILN_FFT_BLOCK_IO_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "xla/runtime/fft/complex-inl.h"
#include "xla/runtime/fft/line_plan.h"
#include "xla/runtime/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::fft::HWY_NAMESPACE {

// The lines first ... first + count - 1 of arrays [outer][point][inner], where count is at most the lanes.
template <typename T>
class BlockIo {
 public:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  BlockIo(const Port& port, int64_t inner, int64_t first, int64_t count, V* block)
      : vectors_(port.vectors.data()),
        numbers_(port.vectors.size()),
        parts_(port.parts),
        inner_(inner),
        first_(first),
        count_(count),
        block_(block) {}

  // Lanes without a line become zero.
  void Load(const T* array) const {
    if (inner_ == 1) {
      const T* lines = array + first_ * numbers_;
      return IsWholeTiles() ? LoadTransposed<true>(lines) : LoadTransposed<false>(lines);
    }
    if (IsOneRun()) return LoadRows(array + Offset(first_), inner_ * parts_, 0, numbers_);
    HWY_ALIGN T staging[kStagedNumbers * kLanes] = {};
    for (int64_t begin = 0; begin < numbers_; begin += kStagedNumbers) {
      const int64_t end = std::min(begin + kStagedNumbers, numbers_);
      ForEachRun(begin, end, [&](int64_t offset, int64_t staged, int64_t size) HWY_ATTR {
        hn::StoreN(hn::LoadN(D(), array + offset, size), D(), staging + staged, size);
      });
      LoadRows(staging, kLanes * parts_, begin, end);
    }
  }

  void Store(T* array, T scale) const {
    const V factor = hn::Set(D(), scale);
    if (inner_ == 1) {
      T* lines = array + first_ * numbers_;
      return IsWholeTiles() ? StoreTransposed<true>(lines, factor) : StoreTransposed<false>(lines, factor);
    }
    if (IsOneRun()) return StoreRows(array + Offset(first_), inner_ * parts_, 0, numbers_, factor);
    HWY_ALIGN T staging[(kStagedNumbers + 1) * kLanes];
    for (int64_t begin = 0; begin < numbers_; begin += kStagedNumbers) {
      const int64_t end = std::min(begin + kStagedNumbers, numbers_);
      StoreRows(staging, kLanes * parts_, begin, end, factor);
      ForEachRun(begin, end, [&](int64_t offset, int64_t staged, int64_t size) HWY_ATTR {
        hn::StoreN(hn::LoadU(D(), staging + staged), D(), array + offset, size);
      });
    }
  }

 private:
  static constexpr int64_t kStagedNumbers = 64;

  bool IsWholeTiles() const { return count_ == kLanes && numbers_ >= kLanes; }
  bool IsOneRun() const { return count_ == kLanes && first_ % inner_ + kLanes <= inner_; }
  int64_t Offset(int64_t line) const { return line / inner_ * inner_ * numbers_ + line % inner_ * parts_; }

  // Contiguous lines go through square tiles. A whole last tile overlaps the one before it.
  template <bool kWhole>
  void LoadTransposed(const T* lines) const {
    const int64_t numbers = numbers_, *const vectors = vectors_;
    V* const block = block_;
    for (int64_t next = 0; next < numbers; next += kLanes) {
      const int64_t begin = kWhole ? std::min(next, numbers - kLanes) : next;
      const int64_t size = kWhole ? kLanes : std::min(kLanes, numbers - begin);
      V tile[kLanes];
#pragma unroll
      for (int64_t line = 0; line < kLanes; ++line) {
        const T* from = lines + line * numbers + begin;
        tile[line] = kWhole          ? hn::LoadU(D(), from)
                     : line < count_ ? hn::LoadN(D(), from, size)
                                     : hn::Zero(D());
      }
      kiln::HWY_NAMESPACE::TransposeTile(D(), tile);
#pragma unroll
      for (int64_t i = 0; i < kLanes; ++i) {
        if (i < size) block[vectors[begin + i]] = tile[i];
      }
    }
  }

  template <bool kWhole>
  void StoreTransposed(T* lines, V factor) const {
    const int64_t numbers = numbers_, *const vectors = vectors_;
    const V* const block = block_;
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
        if (kWhole || line < count_) hn::StoreN(tile[line], D(), lines + line * numbers + begin, size);
      }
    }
  }

  // Lines side by side: a row holds one point of each. `row` is that of number `begin`.
  void LoadRows(const T* row, int64_t stride, int64_t begin, int64_t end) const {
    const int64_t* const vectors = vectors_;
    V* const block = block_;
    if (parts_ == 1) {
      for (int64_t i = begin; i < end; ++i, row += stride) block[vectors[i]] = hn::LoadU(D(), row);
      return;
    }
    for (int64_t i = begin; i < end; i += 2, row += stride) {
      *reinterpret_cast<Slot<T>*>(block + vectors[i]) = Slot<T>::Load(row);
    }
  }

  void StoreRows(T* row, int64_t stride, int64_t begin, int64_t end, V factor) const {
    const int64_t* const vectors = vectors_;
    const V* const block = block_;
    if (parts_ == 1) {
      for (int64_t i = begin; i < end; ++i, row += stride)
        hn::StoreU(hn::Mul(block[vectors[i]], factor), D(), row);
      return;
    }
    for (int64_t i = begin; i < end; i += 2, row += stride) {
      (*reinterpret_cast<const Slot<T>*>(block + vectors[i]) * factor).Store(row);
    }
  }

  // Lines that are side by side only in runs have their rows put together in a staging area. This visits
  // the pieces, of at most a vector each: where they are in the array and in that area, and their size.
  template <typename Visit>
  HWY_INLINE void ForEachRun(int64_t begin, int64_t end, Visit visit) const {
    const int64_t parts = parts_, stride = inner_ * parts;
    for (int64_t lane = 0, lines; lane < count_; lane += lines) {
      lines = std::min({count_ - lane, inner_ - (first_ + lane) % inner_, kLanes / parts});
      int64_t offset = Offset(first_ + lane) + begin * inner_;
      for (int64_t i = 0; i < end - begin; i += parts, offset += stride) {
        visit(offset, i * kLanes + lane * parts, lines * parts);
      }
    }
  }

  const int64_t* vectors_;
  int64_t numbers_, parts_, inner_, first_, count_;
  V* block_;
};

}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
