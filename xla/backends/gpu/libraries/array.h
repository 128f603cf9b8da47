// A notation for building HLO that reads like the mathematics:
//
//   const Array reflected = matrix - v * (tau * Sum(Conjugate(v) * matrix, kRows));
//
// Operands have equal ranks or are scalars, and dimensions of size one stretch. A real operand may meet a
// complex one, and a C++ number takes the type of the array beside it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"

namespace kiln::gpu {

// A batch of matrices has rank three. A vector is then one row or one column.
inline constexpr int64_t kBatch = 0, kRows = 1, kColumns = 2;

class Array {
 public:
  Array() = default;
  Array(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  Builder& builder() const { return *builder_; }
  Value value() const { return value_; }
  ElementType type() const { return value_.type(); }
  const Dimensions& sizes() const { return value_.dimensions(); }
  int64_t size(int64_t axis) const { return sizes()[axis]; }

  Array With(Value value) const { return {*builder_, value}; }  // Another value of the same computation.
  Array Filled(double number, Dimensions sizes) const {
    return With(builder_->Splat({type(), std::move(sizes)}, number));
  }
  Array Like(double number) const { return Filled(number, {}); }
  Array Like(const Array& array) const { return array; }
  Array Positions(int64_t axis) const;  // In s32. The other dimensions have size one.

  Array Unary(Opcode opcode) const { return With(builder_->Unary(opcode, value_)); }
  Array As(ElementType type) const { return With(builder_->Convert(value_, type)); }
  Array Reshaped(Dimensions sizes) const { return With(builder_->Reshape(value_, std::move(sizes))); }
  Array Stretched(const Dimensions& sizes) const;
  Array Permuted(Dimensions permutation) const {
    return With(builder_->Transpose(value_, std::move(permutation)));
  }
  Array Transposed() const { return Permuted({kBatch, kColumns, kRows}); }
  Array Reversed(Dimensions axes) const { return With(builder_->Reverse(value_, std::move(axes))); }
  Array Slice(int64_t axis, int64_t start, int64_t limit) const {
    return With(builder_->SliceAlong(value_, axis, start, limit));
  }
  Array Padded(int64_t axis, int64_t low, int64_t high) const;  // With zeros. Negative amounts crop.

  // The slice of thickness one at the s32 scalar `position`, and this array with that slice replaced.
  Array At(int64_t axis, const Array& position) const;
  Array Updated(int64_t axis, const Array& position, const Array& slice) const;

 private:
  Values StartsAt(int64_t axis, const Array& position) const;

  Builder* builder_ = nullptr;
  Value value_;
};
using Arrays = std::vector<Array>;

Array Apply(Opcode opcode, const Array& lhs, const Array& rhs);
Array Compare(Comparison::Direction direction, const Array& lhs, const Array& rhs);
Array Choose(const Array& condition, const Array& on_true, const Array& on_false);

Array operator+(const Array& lhs, const auto& rhs) { return Apply(Opcode::kAdd, lhs, lhs.Like(rhs)); }
Array operator-(const Array& lhs, const auto& rhs) { return Apply(Opcode::kSubtract, lhs, lhs.Like(rhs)); }
Array operator*(const Array& lhs, const auto& rhs) { return Apply(Opcode::kMultiply, lhs, lhs.Like(rhs)); }
Array operator/(const Array& lhs, const auto& rhs) { return Apply(Opcode::kDivide, lhs, lhs.Like(rhs)); }
Array operator<(const Array& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kLt, lhs, lhs.Like(rhs));
}
Array operator>(const Array& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kGt, lhs, lhs.Like(rhs));
}
Array Equal(const Array& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kEq, lhs, lhs.Like(rhs));
}
Array Max(const Array& lhs, const auto& rhs) { return Apply(Opcode::kMaximum, lhs, lhs.Like(rhs)); }
Array Where(const Array& condition, const Array& on_true, const auto& on_false) {
  return Choose(condition, on_true, on_true.Like(on_false));
}
inline Array Where(const Array& condition, double on_true, const Array& on_false) {
  return Choose(condition, on_false.Like(on_true), on_false);
}
inline Array operator&(const Array& lhs, const Array& rhs) { return Apply(Opcode::kAnd, lhs, rhs); }
inline Array operator|(const Array& lhs, const Array& rhs) { return Apply(Opcode::kOr, lhs, rhs); }
inline Array operator!(const Array& array) { return array.Unary(Opcode::kNot); }
inline Array operator-(const Array& array) { return array.Unary(Opcode::kNegate); }

inline Array Abs(const Array& array) { return array.Unary(Opcode::kAbs); }
inline Array Sqrt(const Array& array) { return array.Unary(Opcode::kSqrt); }
inline Array Real(const Array& array) { return array.Unary(Opcode::kReal); }
inline Array Imag(const Array& array) { return array.Unary(Opcode::kImag); }
inline Array Complex(const Array& real, const Array& imag) { return Apply(Opcode::kComplex, real, imag); }
inline Array Hypot(const Array& x, const Array& y) { return Abs(Complex(x, y)); }
Array Conjugate(const Array& array);
inline Array Adjoint(const Array& matrix) { return Conjugate(matrix.Transposed()); }

// These keep the dimension, with size one.
Array Sum(const Array& array, int64_t axis);
Array Largest(const Array& array, int64_t axis);  // Of numbers that are not negative, or of preds.
Array Norm(const Array& array, int64_t axis);     // Euclidean, without overflow.

Array Concatenate(const Arrays& arrays, int64_t axis);
Array MatrixProduct(const Array& lhs, const Array& rhs);           // At full precision.
Array Identity(const Array& like, int64_t rows, int64_t columns);  // With the type and batch of `like`.
Array Diagonal(const Array& matrix);                               // As a row.
Array Hermitian(const Array& matrix, bool lower);                  // The matrix that has this half.

double Epsilon(ElementType type);  // Of f32, f64 or their complex types.

// A loop's step maps its state to the next one, and may use no other array.
using LoopStep = absl::FunctionRef<Arrays(const Array& k, const Arrays& state)>;
Arrays ForEachTrip(int64_t count, const Arrays& state, LoopStep step);
Arrays ForEachStep(int64_t count, bool reverse, const Arrays& state, LoopStep step);  // Unrolls a few steps.
// Runs `step` while any element of the last array of the state is true.
Arrays WhileAny(const Arrays& state, absl::FunctionRef<Arrays(const Arrays& state)> step);

Arrays ArraysOf(Builder& builder, ValueSpan values);
Values ValuesOf(const Arrays& arrays);

}  // namespace kiln::gpu
