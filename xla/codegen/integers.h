// Integer operations that LLVM leaves undefined for some operands, or lacks. `bits` is the width of the
// element type, which may be less than that of its register.
#pragma once

#include "xla/codegen/math/expression.h"

namespace kiln {

// Extends the low bits over the register, as the signedness of `x` says.
math::Expr Wrap(math::Expr x, int bits);

// x / 0 has all bits set, and x % 0 is x. The least integer divided by -1 is itself.
math::Expr IntegerQuotient(math::Expr x, math::Expr y);
math::Expr IntegerRemainder(math::Expr x, math::Expr y);
// A negative exponent gives zero, unless the base is 1 or -1.
math::Expr IntegerPower(math::Expr base, math::Expr exponent);

// An amount that is negative or too large shifts every bit out.
math::Expr ShiftLeft(math::Expr x, math::Expr amount, int bits);
math::Expr ShiftRightLogical(math::Expr x, math::Expr amount, int bits);
math::Expr ShiftRightArithmetic(math::Expr x, math::Expr amount, int bits);

}  // namespace kiln
