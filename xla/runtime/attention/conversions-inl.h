// The working type, and the ways into and out of it. Included once for each of Highway's targets.
#if defined(KILN_ATTENTION_CONVERSIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_ATTENTION_CONVERSIONS_INL_H
#undef KILN_ATTENTION_CONVERSIONS_INL_H
#else
#define KILN_ATTENTION_CONVERSIONS_INL_H
#endif

#include <cstring>

#include "hwy/highway.h"
#include "xla/runtime/attention/routines.h"
#include "xla/runtime/matrix/pack-inl.h"
#include "xla/runtime/matrix/word_arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int64_t kVectorBytes = kLanes * sizeof(float);
using Floats = Vector<float>;
using Words = Vector<uint32_t>;

// The elements from `position` on of a row that has `size`, then zeros.
template <class Tag>
HWY_INLINE hn::Vec<Tag> LoadNext(Tag tag, const char* row, int64_t position, int64_t size) {
  const auto* const source = reinterpret_cast<const hn::TFromD<Tag>*>(row) + position;
  return size - position >= hn::MaxLanes(tag) ? hn::LoadU(tag, source)
                                              : LoadFirst(tag, source, size - position);
}

// Calls convert(row, position, destination) for every kStep elements.
template <int64_t kStep, typename Element>
HWY_INLINE void ConvertRows(absl::Span<const char* const> rows, int64_t offset, int64_t size,
                            attention::Rows<char> out, auto convert) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const char* const row = rows[i] + offset;
    Element* const destination = reinterpret_cast<Element*>(out[i]);
    for (int64_t position = 0; position < size; position += kStep)
      convert(row, position, destination + position);
  }
}

#if HWY_NATIVE_DOT_BF16

using Math = Bf16Arithmetic;
constexpr ElementType kWorkingType = ElementType::kBF16;

// May write one vector more than the working row has.
inline void Widen(ElementType type, const attention::ByteFloats& floats, absl::Span<const char* const> rows,
                  int64_t offset, int64_t size, attention::Rows<char> out) {
  constexpr hn::ScalableTag<uint16_t> kHalves;
  constexpr hn::ScalableTag<uint8_t> kBytes;
  if (type == ElementType::kBF16) {
    return ConvertRows<2 * kLanes, uint16_t>(rows, offset, size, out,
                                             [&](auto row, int64_t at, uint16_t* to) {
                                               hn::Store(LoadNext(kHalves, row, at, size), kHalves, to);
                                             });
  }
  // Two vectors hold one byte of the bf16 of every magnitude.
  const auto table = [&](const uint8_t* bytes, int half) {
    return hn::LoadU(kBytes, bytes + half * kVectorBytes);
  };
  const auto low0 = table(floats.low_bytes, 0), low1 = table(floats.low_bytes, 1);
  const auto high0 = table(floats.high_bytes, 0), high1 = table(floats.high_bytes, 1);
  const auto sign = hn::Set(kBytes, 0x80);
  const auto low_of_sign = hn::Set(kBytes, floats.low_bytes[0x80]);  // It may be NaN rather than -0.
  const auto high_of_sign = hn::Set(kBytes, floats.high_bytes[0x80]);
  ConvertRows<kVectorBytes, uint16_t>(rows, offset, size, out, [&](auto row, int64_t at, uint16_t* to) {
    const auto bytes = LoadNext(kBytes, row, at, size);
    const auto magnitudes = hn::IndicesFromVec(kBytes, hn::AndNot(sign, bytes));
    const auto low =
        hn::IfThenElse(bytes == sign, low_of_sign, hn::TwoTablesLookupLanes(low0, low1, magnitudes));
    const auto high = hn::IfThenElse(bytes == sign, high_of_sign,
                                     hn::TwoTablesLookupLanes(high0, high1, magnitudes) | (bytes & sign));
    hn::Store(As<uint16_t>(hn::InterleaveWholeLower(kBytes, low, high)), kHalves, to);
    hn::Store(As<uint16_t>(hn::InterleaveWholeUpper(kBytes, low, high)), kHalves, to + 2 * kLanes);
  });
}

HWY_INLINE void StoreWorking(Floats first, Floats second, void* row, int64_t position) {
  constexpr hn::ScalableTag<hwy::bfloat16_t> kHalves;
  hn::Store(hn::OrderedDemote2To(kHalves, first, second), kHalves,
            static_cast<hwy::bfloat16_t*>(row) + position);
}

#else

using Math = FloatArithmetic<float>;
constexpr ElementType kWorkingType = ElementType::kF32;

inline void Widen(ElementType type, const attention::ByteFloats& floats, absl::Span<const char* const> rows,
                  int64_t offset, int64_t size, attention::Rows<char> out) {
  const auto from = [&]<typename Bits>(Bits, auto widen) {
    ConvertRows<kLanes, float>(rows, offset, size, out, [&](auto row, int64_t at, float* to) {
      hn::Store(widen(LoadNext(hn::Rebind<Bits, hn::ScalableTag<float>>(), row, at, size)), kFloats, to);
    });
  };
  const auto promote_as = [](auto half) {
    return [](auto bits) {
      return hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<decltype(half), hn::ScalableTag<float>>(), bits));
    };
  };
  if (type == ElementType::kF32) return from(uint32_t(), [](Words bits) { return As<float>(bits); });
  if (type == ElementType::kBF16) return from(uint16_t(), promote_as(hwy::bfloat16_t()));
  if (type == ElementType::kF16) return from(uint16_t(), promote_as(hwy::float16_t()));
  from(uint8_t(), [&](auto bits) {
    return hn::GatherIndex(kFloats, floats.values, hn::PromoteTo(hn::ScalableTag<int32_t>(), bits));
  });
}

HWY_INLINE void StoreWorking(Floats first, Floats second, void* row, int64_t position) {
  hn::Store(first, kFloats, static_cast<float*>(row) + position);
  hn::Store(second, kFloats, static_cast<float*>(row) + position + kLanes);
}

#endif

// Rounds to nearest.
HWY_INLINE void StoreAs(ElementType type, Floats values, void* row, int64_t position) {
  const auto store = [&]<typename Half>(Half) {
    const hn::Rebind<Half, hn::ScalableTag<float>> halves;
    hn::StoreU(hn::DemoteTo(halves, values), halves, static_cast<Half*>(row) + position);
  };
  if (type == ElementType::kBF16) return store(hwy::bfloat16_t());
  if (type == ElementType::kF16) return store(hwy::float16_t());
  hn::StoreU(values, kFloats, static_cast<float*>(row) + position);
}

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
