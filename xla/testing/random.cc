#include "xla/testing/random.h"

#include <limits>

namespace kiln {

Dimensions Random::Permutation(int64_t count) {
  Dimensions permutation = Sequence(count);
  for (int64_t i = 1; i < count; ++i) std::swap(permutation[i], permutation[Below(i + 1)]);
  return permutation;
}

Dimensions Random::Subset(int64_t count) {
  Dimensions subset;
  for (int64_t i = 0; i < count; ++i) {
    if (OneIn(2)) subset.push_back(i);
  }
  return subset;
}

ElementType Random::Type() {
  using enum ElementType;
  if (!OneIn(3)) return Among({kF32, kF32, kF32, kF32, kS32, kS32, kF64, kBF16, kU32, kPred});
  if (!OneIn(4)) return Among({kS8, kS16, kS64, kU8, kU16, kU64, kF16, kC64, kC128});
  return Among({kS2, kS4, kU2, kU4, kF4E2M1FN, kF8E3M4, kF8E4M3, kF8E4M3FN, kF8E4M3FNUZ, kF8E4M3B11FNUZ,
                kF8E5M2, kF8E5M2FNUZ});
}

Dimensions Random::Sizes(int64_t rank, int64_t most_elements) {
  Dimensions sizes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t room = std::max<int64_t>(most_elements / std::max<int64_t>(Product(sizes), 1), 1);
    int64_t size = OneIn(2) ? Between(1, 5) : Among({4, 8, 16, 16, 32, 64, 128}) + Between(-1, 1);
    if (size > room) size = Between(1, std::min<int64_t>(room, 5));
    if (axis == rank - 1 && !OneIn(3)) size = Between((room + 1) / 2, room);
    sizes.push_back(OneIn(200) ? 0 : size);
  }
  return Pick(sizes, Permutation(rank));
}

Literal Random::Array(const Shape& shape) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Literal array(shape);
  const int64_t count = shape.element_count();
  const auto whole = [&] { return Between(-kLargestWholeNumber, kLargestWholeNumber); };
  const bool any_bits = shape.type == ElementType::kPred || (IsInteger(shape.type) && OneIn(4));
  for (int64_t position = 0; position < count; ++position) {
    if (any_bits) {
      array.SetBits(position, engine_());
    } else {
      array.SetComplex(position,
                       std::complex<double>{static_cast<double>(whole()), static_cast<double>(whole())});
    }
  }
  // Only a few, so that most sums stay finite. Integers saturate to their extremes.
  for (int specials = count == 0 || IsComplex(shape.type) || OneIn(2) ? 0 : Between(1, 3); specials > 0;
       --specials) {
    const int64_t position = OneIn(4) ? count - 1 : Below(count);
    array.SetDouble(position, Among({std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity, -0.0}));
  }
  return array;
}

}  // namespace kiln
