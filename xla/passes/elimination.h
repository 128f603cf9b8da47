// What the matrix factorisations share. Each step updates a whole batch of matrices under a mask, so that it
// is a few array operations whatever their size. A matrix is the last two dimensions of an array.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"

namespace kiln {

// The s32 row or column number of each element of an array like `matrix`.
Value RowNumbers(Builder& builder, Value matrix);
Value ColumnNumbers(Builder& builder, Value matrix);
// Repeats a row, a column or one element of each matrix, to the size of `like`.
Value Stretch(Builder& builder, Value part, Value like);
Value Conjugate(Builder& builder, Value value);
Value SubtractOuterProduct(Builder& builder, Value matrix, Value column, Value row);

// The step at the pivot (k, k).
class Pivot {
 public:
  Pivot(Builder& builder, Value k) : builder_(builder), k_(k) {}

  Builder& builder() const { return builder_; }
  Value k() const { return k_; }
  Value Number(Value like) const;  // k, for each element.

  // These keep the dimension that they index, with size one.
  Value Row(Value matrix) const { return Take(matrix, matrix.shape().rank() - 2); }
  Value Column(Value matrix) const { return Take(matrix, matrix.shape().rank() - 1); }

  // `before` where `numbers` is less than k, `at` where it is k, and `after` elsewhere.
  Value Choose(Value numbers, Value before, Value at, Value after) const;

 private:
  Value Take(Value matrix, int64_t dimension) const;

  Builder& builder_;
  Value k_;
};

// Runs `step` for k = 0 ... count - 1, or the other way round. It maps the state to the next one, and may use
// no other value: few steps are unrolled, but more become a loop.
Values ForEachPivot(Builder& builder, int64_t count, bool reverse, Values state,
                    absl::FunctionRef<Values(const Pivot&, const Values&)> step);

}  // namespace kiln
