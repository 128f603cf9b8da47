// A notation for building HLO that reads like the mathematics:
//
//   const Tensor reflected = matrix - v * (tau * Sum(Conjugate(v) * matrix, kRows));
//
// Operands have equal ranks or are scalars, and dimensions of size one stretch. A real operand may meet a
// complex one, and a C++ number takes the type of the array beside it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"

namespace kiln {

// A negative axis counts from the end. A matrix is the last two dimensions, and a vector one row or one
// column.
inline constexpr int64_t kBatch = 0, kRows = -2, kColumns = -1;

class Tensor {
 public:
  Tensor() = default;
  Tensor(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  Builder& builder() const { return *builder_; }
  Value value() const { return value_; }
  ElementType type() const { return value_.type(); }
  const Dimensions& sizes() const { return value_.dimensions(); }
  int64_t rank() const { return value_.shape().rank(); }
  int64_t Axis(int64_t axis) const { return axis < 0 ? axis + rank() : axis; }
  int64_t size(int64_t axis) const { return sizes()[Axis(axis)]; }

  Tensor With(Value value) const { return {*builder_, value}; }  // Another value of the same computation.
  Tensor Filled(double number, Dimensions sizes) const {
    return With(builder_->Splat({type(), std::move(sizes)}, number));
  }
  Tensor Like(double number) const { return Filled(number, {}); }
  Tensor Like(const Tensor& array) const { return array; }
  Tensor Positions(int64_t axis) const;  // In s32. The other dimensions have size one.

  Tensor Unary(Opcode opcode) const { return With(builder_->Unary(opcode, value_)); }
  Tensor As(ElementType type) const { return With(builder_->Convert(value_, type)); }
  Tensor Reshaped(Dimensions sizes) const { return With(builder_->Reshape(value_, std::move(sizes))); }
  Tensor Stretched(const Dimensions& sizes) const;
  Tensor Permuted(Dimensions permutation) const {
    return With(builder_->Transpose(value_, std::move(permutation)));
  }
  Tensor Transposed() const;
  Tensor Reversed(Dimensions axes) const;
  Tensor Slice(int64_t axis, int64_t start, int64_t limit) const {
    return With(builder_->SliceAlong(value_, Axis(axis), start, limit));
  }
  Tensor Padded(int64_t axis, int64_t low, int64_t high) const;  // With zeros. Negative amounts crop.

  // The slice of thickness one at the s32 scalar `position`, and this array with that slice replaced.
  Tensor At(int64_t axis, const Tensor& position) const;
  Tensor Updated(int64_t axis, const Tensor& position, const Tensor& slice) const;

 private:
  Values StartsAt(int64_t axis, const Tensor& position) const;

  Builder* builder_ = nullptr;
  Value value_;
};
using Tensors = std::vector<Tensor>;

Tensor Apply(Opcode opcode, const Tensor& lhs, const Tensor& rhs);
Tensor Compare(Comparison::Direction direction, const Tensor& lhs, const Tensor& rhs);
Tensor Choose(const Tensor& condition, const Tensor& on_true, const Tensor& on_false);

Tensor operator+(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kAdd, lhs, lhs.Like(rhs)); }
Tensor operator-(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kSubtract, lhs, lhs.Like(rhs)); }
Tensor operator*(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kMultiply, lhs, lhs.Like(rhs)); }
Tensor operator/(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kDivide, lhs, lhs.Like(rhs)); }
Tensor operator%(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kRemainder, lhs, lhs.Like(rhs)); }
Tensor operator<(const Tensor& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kLt, lhs, lhs.Like(rhs));
}
Tensor operator>(const Tensor& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kGt, lhs, lhs.Like(rhs));
}
Tensor operator<=(const Tensor& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kLe, lhs, lhs.Like(rhs));
}
Tensor operator>=(const Tensor& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kGe, lhs, lhs.Like(rhs));
}
Tensor Equal(const Tensor& lhs, const auto& rhs) {
  return Compare(Comparison::Direction::kEq, lhs, lhs.Like(rhs));
}
Tensor Min(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kMinimum, lhs, lhs.Like(rhs)); }
Tensor Max(const Tensor& lhs, const auto& rhs) { return Apply(Opcode::kMaximum, lhs, lhs.Like(rhs)); }
Tensor Where(const Tensor& condition, const Tensor& on_true, const auto& on_false) {
  return Choose(condition, on_true, on_true.Like(on_false));
}
inline Tensor Where(const Tensor& condition, double on_true, const Tensor& on_false) {
  return Choose(condition, on_false.Like(on_true), on_false);
}
inline Tensor operator&(const Tensor& lhs, const Tensor& rhs) { return Apply(Opcode::kAnd, lhs, rhs); }
inline Tensor operator|(const Tensor& lhs, const Tensor& rhs) { return Apply(Opcode::kOr, lhs, rhs); }
inline Tensor operator!(const Tensor& array) { return array.Unary(Opcode::kNot); }
inline Tensor operator-(const Tensor& array) { return array.Unary(Opcode::kNegate); }

inline Tensor Abs(const Tensor& array) { return array.Unary(Opcode::kAbs); }
inline Tensor Sqrt(const Tensor& array) { return array.Unary(Opcode::kSqrt); }
inline Tensor Real(const Tensor& array) { return array.Unary(Opcode::kReal); }
inline Tensor Imag(const Tensor& array) { return array.Unary(Opcode::kImag); }
inline Tensor Complex(const Tensor& real, const Tensor& imag) { return Apply(Opcode::kComplex, real, imag); }
inline Tensor Hypot(const Tensor& x, const Tensor& y) { return Abs(Complex(x, y)); }
// `before` where the position along `axis` is less than the scalar `k`, `at` where it is k, and else `after`,
// which has the result's size.
Tensor AroundPivot(const Tensor& k, int64_t axis, const Tensor& before, const Tensor& at,
                   const Tensor& after);
Tensor Conjugate(const Tensor& array);
inline Tensor Adjoint(const Tensor& matrix) { return Conjugate(matrix.Transposed()); }

// These keep the dimension, with size one.
Tensor Reduce(Opcode combiner, const Tensor& array, int64_t axis, double initial);
Tensor Sum(const Tensor& array, int64_t axis);
Tensor Largest(const Tensor& array, int64_t axis);  // Of numbers that are not negative, or of preds.
Tensor Norm(const Tensor& array, int64_t axis);     // Euclidean, without overflow.

Tensor Concatenate(const Tensors& arrays, int64_t axis);

// These three take a batch of matrices that has rank three.
Tensor MatrixProduct(const Tensor& lhs, const Tensor& rhs);          // At full precision.
Tensor Identity(const Tensor& like, int64_t rows, int64_t columns);  // With the type and batch of `like`.
Tensor Diagonal(const Tensor& matrix);                               // As a row.

Tensor Hermitian(const Tensor& matrix, bool lower);  // The matrix that has this half.

double Epsilon(ElementType type);  // Of f32, f64 or their complex types.

// A loop's step maps its state to the next one, and may use no other array.
using LoopStep = absl::FunctionRef<Tensors(const Tensor& k, const Tensors& state)>;
Tensors ForEachTrip(int64_t count, const Tensors& state, LoopStep step);
Tensors ForEachStep(int64_t count, bool reverse, const Tensors& state,
                    LoopStep step);  // Unrolls a few steps.
// Runs `step` while any element of the last array of the state is true.
Tensors WhileAny(const Tensors& state, absl::FunctionRef<Tensors(const Tensors& state)> step);

Tensors TensorsOf(Builder& builder, ValueSpan values);
Values ValuesOf(const Tensors& arrays);

}  // namespace kiln
