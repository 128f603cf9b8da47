#include "xla/testing/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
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

ElementType Random::IndexType() {
  using enum ElementType;
  return OneIn(3) ? Among({kS8, kS16, kS64, kS64, kU8, kU16, kU32, kU64}) : kS32;
}

int64_t Random::Size(int64_t most) {
  if (most <= 1) return 1;
  const int64_t size = Between(OneIn(5) ? 1 : (most + 1) / 2, most);
  if (OneIn(4)) return size;
  const int64_t unit = std::max<int64_t>(std::bit_floor<uint64_t>(size) >> Below(3), 1);
  return std::clamp<int64_t>(size / unit * unit + Among({-1, 0, 0, 1}), 1, most);
}

Dimensions Random::Sizes(int64_t rank, int64_t most_elements) {
  Dimensions sizes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t room = std::max<int64_t>(most_elements / std::max<int64_t>(Product(sizes), 1), 1);
    const int64_t most = axis == rank - 1 && !OneIn(4) ? room : Among({2, 3, 5, 5, 9, 17, 33, 65, 129, 1025});
    sizes.push_back(OneIn(200) ? 0 : Size(most <= room ? most : std::min<int64_t>(room, 5)));
  }
  return Pick(sizes, Permutation(rank));
}

uint64_t Random::EdgeBits() {
  const uint64_t near =
      (uint64_t{1} << (OneIn(2) ? Below(7) : Among({7, 8, 15, 16, 24, 31, 32, 53, 63}))) + Between(-1, 1);
  return OneIn(3) ? -near : near;
}

Literal Random::Array(const Shape& shape, bool is_finite) {
  enum Kind { kSmall, kAnyBits, kEdges };
  const Kind kind = shape.type == ElementType::kPred ? kAnyBits
                    : IsInteger(shape.type) ? Among({kSmall, kSmall, kSmall, kAnyBits, kAnyBits, kEdges})
                                            : kSmall;
  const auto whole = [&] { return static_cast<double>(Between(-kLargestWholeNumber, kLargestWholeNumber)); };
  const bool is_complex = IsComplex(shape.type);
  Literal array(shape);
  for (int64_t position = 0, count = shape.element_count(); position < count; ++position) {
    if (kind != kSmall) {
      array.SetBits(position, kind == kEdges ? EdgeBits() : engine_());
    } else if (is_complex) {
      array.SetComplex(position, std::complex<double>{whole(), whole()});
    } else {
      array.SetDouble(position, whole());
    }
  }
  if (!is_finite && !is_complex) AddSpecialValues(array);
  return array;
}

Literal Random::Fractions(const Shape& shape) {
  const auto number = [&] {
    if (OneIn(3)) return static_cast<double>(Below(40)) / 4;
    // With one bit more than a type has, a number is a tie, and the last term puts it next to one.
    const int bits = Among({1, 2, 3, 4, 5, 8, 11, 24, 52});
    const double mantissa =
        OneIn(8) ? 1 : 1 + std::ldexp(static_cast<double>(Below(int64_t{1} << bits)), -bits);
    const int exponent = OneIn(6) ? Among({-24, -15, 15, 16, 23, 31, 32, 52, 63, 64, 127}) : Between(-10, 9);
    return std::ldexp(mantissa + Among({0.0, 0.0, 0.0, 0x1p-23, -0x1p-24, 0x1p-52, -0x1p-53}), exponent);
  };
  Literal array(shape);
  for (int64_t position = 0, count = shape.element_count(); position < count; ++position) {
    array.SetDouble(position, OneIn(2) ? -number() : number());
  }
  AddSpecialValues(array);
  return array;
}

// Only a few, so that most sums stay finite. Integers saturate to their extremes.
void Random::AddSpecialValues(Literal& array) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const int64_t count = array.shape().element_count();
  for (int specials = count == 0 || OneIn(2) ? 0 : Between(1, 3); specials > 0; --specials) {
    const int64_t position = OneIn(4) ? count - 1 : Below(count);
    array.SetDouble(position, Among({std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity, -0.0}));
  }
}

}  // namespace kiln
