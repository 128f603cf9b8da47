// The floating-point types narrower than f32. In registers each is an f32 that holds its value exactly.
#pragma once

#include "xla/base/element_type.h"
#include "xla/codegen/math/expression.h"

namespace kiln {

// Between a value of the type and its bits, an integer of the type's byte width.
math::Expr DecodeNarrowFloat(ElementType type, math::Expr bits);
math::Expr EncodeNarrowFloat(ElementType type, math::Expr value);

// The value of the type that is nearest to an f32, with ties to even. One that is out of range gives
// infinity, or NaN if the type has no infinity, or the largest value if it has neither.
math::Expr RoundToNarrowFloat(ElementType type, math::Expr x);

// Rounds an integer to a multiple of 2^count, with ties to even.
math::Expr RoundOffBits(math::Expr bits, int count);

}  // namespace kiln
