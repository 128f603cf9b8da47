// Conversions between real element types, and between their forms in registers and in memory.
#pragma once

#include "xla/base/element_type.h"
#include "xla/codegen/math/expression.h"
#include "xla/hlo/attributes.h"

namespace kiln {

// Between a value and its bits, an integer of the type's byte width.
math::Expr Decode(ElementType type, math::Expr bits);
math::Expr Encode(ElementType type, math::Expr value);

// Brings the result of arithmetic in a register back into the type, by rounding or wrapping it.
math::Expr Narrow(ElementType type, math::Expr x);

// Rounds once. A float is truncated to an integer and saturates, with NaN giving zero.
math::Expr Convert(ElementType from, ElementType to, math::Expr x);

math::Expr ReducePrecision(ElementType type, const ReducedPrecision& precision, math::Expr x);

}  // namespace kiln
