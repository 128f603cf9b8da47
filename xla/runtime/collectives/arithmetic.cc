#include "xla/runtime/collectives/arithmetic.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/collectives/arithmetic.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::collectives::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Message = proto::CollectiveThunk;

template <Message::Reduction kReduction, typename V>
HWY_INLINE V Apply(V a, V b) {
  if constexpr (kReduction == Message::SUM) {
    return hn::Add(a, b);
  } else if constexpr (kReduction == Message::PRODUCT) {
    return hn::Mul(a, b);
  } else {
    return kReduction == Message::MINIMUM ? hn::Min(a, b) : hn::Max(a, b);
  }
}

// Combines the vector of type D that starts at `offset`.
template <typename T, Message::Reduction kReduction, typename D>
HWY_INLINE void CombineAt(D computed, absl::Span<const std::byte* const> sources,
                          absl::Span<std::byte* const> targets, int64_t offset) {
  constexpr bool kWidens = !std::is_same_v<T, hn::TFromD<D>>;
  const hn::Rebind<T, D> stored;
  const auto load = [&](const std::byte* source) HWY_ATTR {
    const auto elements = hn::LoadU(stored, reinterpret_cast<const T*>(source + offset));
    if constexpr (kWidens) {
      return hn::PromoteTo(computed, elements);
    } else {
      return elements;
    }
  };
  auto total = load(sources[0]);
  HWY_UNROLL(1)
  for (size_t i = 1; i < sources.size(); ++i) total = Apply<kReduction>(total, load(sources[i]));
  const auto outcome = [&]() HWY_ATTR {
    if constexpr (kWidens) {
      return hn::DemoteTo(stored, total);
    } else {
      return total;
    }
  }();
  HWY_UNROLL(1)
  for (std::byte* const target : targets) hn::StoreU(outcome, stored, reinterpret_cast<T*>(target + offset));
}

template <typename T, Message::Reduction kReduction>
void Combine(absl::Span<const std::byte* const> sources, absl::Span<std::byte* const> targets, int64_t begin,
             int64_t end) {
  using Computed = std::conditional_t<hwy::IsSpecialFloat<T>(), float, T>;
  const hn::ScalableTag<Computed> full;
  const int64_t step = hn::Lanes(full) * sizeof(T);
  for (; begin + step <= end; begin += step) CombineAt<T, kReduction>(full, sources, targets, begin);
  for (; begin < end; begin += sizeof(T)) {
    CombineAt<T, kReduction>(hn::CappedTag<Computed, 1>(), sources, targets, begin);
  }
}

template <typename T>
Combiner Select(Message::Reduction reduction) {
  using Wrapping = std::conditional_t<hwy::IsInteger<T>(), hwy::MakeUnsigned<T>, T>;
  if (reduction == Message::SUM) return Combine<Wrapping, Message::SUM>;
  if (reduction == Message::PRODUCT) return Combine<Wrapping, Message::PRODUCT>;
  if constexpr (hwy::IsInteger<T>()) {
    if (reduction == Message::MINIMUM) return Combine<T, Message::MINIMUM>;
    if (reduction == Message::MAXIMUM) return Combine<T, Message::MAXIMUM>;
  }
  return nullptr;
}

Combiner SelectCombiner(ElementType type, Message::Reduction reduction) {
  using enum ElementType;
  switch (type) {
    case kS8: return Select<int8_t>(reduction);
    case kS32: return Select<int32_t>(reduction);
    case kS64: return Select<int64_t>(reduction);
    case kU8: return Select<uint8_t>(reduction);
    case kU32: return Select<uint32_t>(reduction);
    case kU64: return Select<uint64_t>(reduction);
    case kF16: return Select<hwy::float16_t>(reduction);
    case kBF16: return Select<hwy::bfloat16_t>(reduction);
    case kF32: return Select<float>(reduction);
    case kF64: return Select<double>(reduction);
    case kC64:
    case kC128: return reduction == Message::SUM ? SelectCombiner(ComponentType(type), reduction) : nullptr;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace kiln::collectives::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::collectives {

HWY_EXPORT(SelectCombiner);

Combiner CombinerOf(ElementType type, proto::CollectiveThunk::Reduction reduction) {
  return HWY_DYNAMIC_DISPATCH(SelectCombiner)(type, reduction);
}

}  // namespace kiln::collectives
#endif
