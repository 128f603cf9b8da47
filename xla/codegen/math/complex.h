// Complex arithmetic and math functions. Branch cuts and special values are those of C's Annex G, and no
// intermediate overflows or underflows unless the result does.
#pragma once

#include "xla/codegen/math/expression.h"

namespace kiln::math {

struct Complex {
  Expr real;
  Expr imaginary;
};

Complex operator-(const Complex& z);
Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);  // By the plain formula, whatever the operands.
Complex operator/(const Complex& a, const Complex& b);
Complex Select(Expr condition, const Complex& if_true, const Complex& if_false);
Complex ToFloat(const Complex& z, int width);

Expr Abs(const Complex& z);
Complex Sign(const Complex& z);
Complex Sqrt(const Complex& z);
Complex Rsqrt(const Complex& z);
Complex Cbrt(const Complex& z);
Complex Exp(const Complex& z);
Complex Expm1(const Complex& z);
Complex Log(const Complex& z);
Complex Log1p(const Complex& z);
Complex Logistic(const Complex& z);
Complex Sin(const Complex& z);
Complex Cos(const Complex& z);
Complex Tan(const Complex& z);
Complex Tanh(const Complex& z);
Complex Pow(const Complex& z, const Complex& w);
Complex Atan2(const Complex& y, const Complex& x);

}  // namespace kiln::math
