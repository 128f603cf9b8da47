// Copies strips of an operand into panels (see product_kernels.h). Included once for each of Highway's
// targets.
#if defined(KILN_MATRIX_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_MATRIX_PACK_INL_H
#undef KILN_MATRIX_PACK_INL_H
#else
#define KILN_MATRIX_PACK_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "hwy/highway.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/matrix/product_kernels.h"
#include "xla/runtime/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {

template <class Tag>
HWY_NOINLINE hn::Vec<Tag> LoadFirstOutOfLine(Tag tag, const hn::TFromD<Tag>* source, size_t count) {
  return hn::LoadN(tag, source, count);
}

// The first `count` elements, then zeros. That is one instruction with masks, and many without.
template <class Tag>
HWY_INLINE hn::Vec<Tag> LoadFirst(Tag tag, const hn::TFromD<Tag>* source, size_t count) {
  return HWY_TARGET <= HWY_AVX3 ? hn::LoadN(tag, source, count) : LoadFirstOutOfLine(tag, source, count);
}

template <typename Element, typename Word>
class Packer {
 public:
  using Words = hn::Vec<hn::ScalableTag<Word>>;
  static constexpr hn::ScalableTag<Word> kWords;
  static constexpr hn::Rebind<Element, hn::ScalableTag<Word>> kOnePerWord;
  static constexpr int64_t kLanes = hn::MaxLanes(kWords);
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a word may be one element.
  static constexpr int64_t kWordLength = sizeof(Word) / sizeof(Element);
  // How far ahead to fetch an operand whose stride is too long for the hardware to follow. With AVX2 a step
  // is shorter, and fetches only one cache line.
  static constexpr int64_t kPrefetchDepth = HWY_TARGET == HWY_AVX2 ? 32 : 12;

  // Makes words of the elements that load(source) reads at each depth of a step.
  static HWY_INLINE Words Interleave(const char* source, int64_t depth_stride, auto load) {
    if constexpr (kWordLength == 1) {
      return load(At(source), 0);
    } else {
      Words words = hn::Zero(kWords);
#pragma unroll
      for (int i = 0; i < kWordLength; ++i) {
        const Words widened = hn::PromoteTo(kWords, load(At(source + i * depth_stride), i));
        words = words | hn::ShiftLeftSame(widened, i * 8 * sizeof(Element));
      }
      return words;
    }
  }

  static HWY_INLINE Words InterleaveWhole(const char* source, int64_t depth_stride) {
    return Interleave(source, depth_stride,
                      [](const Element* at, int) { return hn::LoadU(kOnePerWord, at); });
  }

  static HWY_INLINE void PrefetchStep(const char* source, int64_t depth_stride, int64_t lines) {
    for (int i = 0; i < kWordLength; ++i) {
      const char* const ahead = source + (kPrefetchDepth + i) * depth_stride;
      for (int64_t offset = 0; offset < lines * sizeof(Element); offset += 64)
        __builtin_prefetch(ahead + offset);
    }
  }

  static void Pack(const Strip& strip, char* panel, int64_t step_stride) {
    if (strip.line_stride == sizeof(Element)) return PackAdjacentLines(strip, panel, step_stride);
    if (strip.depth_stride == sizeof(Element)) return PackContiguousLines(strip, panel, step_stride);
    PackElements(strip, panel, step_stride);
  }

 private:
  static HWY_INLINE const Element* At(const char* address) {
    return reinterpret_cast<const Element*>(address);
  }
  static HWY_INLINE void Store(Words words, char* step, int64_t line) {
    hn::StoreU(words, kWords, reinterpret_cast<Word*>(step) + line);
  }

  static HWY_INLINE void Transpose(auto load, auto store) {
    Words square[kLanes];
#pragma unroll
    for (int i = 0; i < kLanes; ++i) square[i] = load(i);
    TransposeTile(kWords, square);
#pragma unroll
    for (int i = 0; i < kLanes; ++i) store(i, square[i]);
  }

  static void PackAdjacentLines(Strip strip, char* panel, int64_t step_stride) {
    for (int64_t depth = 0; depth < strip.length; depth += kWordLength, panel += step_stride) {
      const char* const source = strip.data + depth * strip.depth_stride;
      const int64_t length = strip.length - depth;
      PrefetchStep(source, strip.depth_stride, strip.line_count);
      int64_t line = 0;
      for (; length >= kWordLength && line + kLanes <= strip.line_count; line += kLanes) {
        Store(InterleaveWhole(source + line * sizeof(Element), strip.depth_stride), panel, line);
      }
      for (; line < strip.line_count; line += kLanes) {
        const auto load = [&](const Element* at, int i) {
          return i < length ? LoadFirst(kOnePerWord, at, strip.line_count - line) : hn::Zero(kOnePerWord);
        };
        Store(Interleave(source + line * sizeof(Element), strip.depth_stride, load), panel, line);
      }
    }
  }

  static void PackContiguousLines(Strip strip, char* panel, int64_t step_stride) {
    constexpr hn::ScalableTag<Element> kElements;
    constexpr int64_t kSquareLength = kLanes * kWordLength;
    for (int64_t line = 0; line < strip.line_count; line += kLanes) {
      const int64_t lines = strip.line_count - line;
      for (int64_t depth = 0; depth < strip.length; depth += kSquareLength) {
        const char* const source = strip.data + line * strip.line_stride + depth * sizeof(Element);
        char* const steps = panel + depth / kWordLength * step_stride;
        const int64_t length = strip.length - depth;
        if (lines >= kLanes && length >= kSquareLength) {
          const auto load = [&](int i) {
            return hn::BitCast(kWords, hn::LoadU(kElements, At(source + i * strip.line_stride)));
          };
          Transpose(load, [&](int i, Words words) { Store(words, steps + i * step_stride, line); });
        } else {
          const auto load = [&](int i) {
            if (i >= lines) return hn::Zero(kWords);
            return hn::BitCast(kWords, LoadFirst(kElements, At(source + i * strip.line_stride), length));
          };
          Transpose(load, [&](int i, Words words) {
            if (i * kWordLength < length) Store(words, steps + i * step_stride, line);
          });
        }
      }
    }
  }

  static void PackElements(Strip strip, char* panel, int64_t step_stride) {
    for (int64_t depth = 0; depth < strip.length; ++depth) {
      char* const step = panel + depth / kWordLength * step_stride;
      if (depth % kWordLength == 0) std::memset(step, 0, RoundUp(strip.line_count, kLanes) * sizeof(Word));
      for (int64_t line = 0; line < strip.line_count; ++line) {
        std::memcpy(step + line * sizeof(Word) + depth % kWordLength * sizeof(Element),
                    strip.data + line * strip.line_stride + depth * strip.depth_stride, sizeof(Element));
      }
    }
  }
};

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
