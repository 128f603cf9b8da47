// LLVM values with operators, so that code which emits a formula reads like the formula.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "xla/codegen/element_features.h"

namespace llvm {
class IRBuilderBase;
class Type;
class Value;
}  // namespace llvm

namespace kiln::math {

struct Emitter {
  llvm::IRBuilderBase& builder;
  const ElementFeatures& features;
};

// A scalar or vector of f32, f64, integers or truth values. Operations on it append instructions, and round
// exactly as written. A C++ number converts to an Expr that takes its type from the other operands.
class Expr {
 public:
  Expr(const Emitter& emitter, llvm::Value* value, bool is_unsigned = false)
      : emitter_(&emitter), value_(value), is_unsigned_(is_unsigned) {}
  // NOLINTBEGIN(google-explicit-constructor): formulas mix numbers and values.
  Expr(double number) : real_(number) {}
  Expr(std::integral auto number) : real_(number), integer_(number) {}
  // NOLINTEND(google-explicit-constructor)

  bool has_type() const { return value_ != nullptr; }
  llvm::Value* value() const { return value_; }
  llvm::Type* type() const;
  llvm::IRBuilderBase& builder() const { return emitter_->builder; }
  const ElementFeatures& features() const { return emitter_->features; }
  int lanes() const;
  int width() const;  // Of one lane, in bits.
  bool is_float() const;
  bool is_unsigned() const { return is_unsigned_; }

  // Of a float.
  bool is_double() const { return width() == 64; }
  int mantissa_bits() const { return is_double() ? 52 : 23; }
  int exponent_bias() const { return is_double() ? 1023 : 127; }

  // The number in every lane, if it is known now.
  std::optional<double> real_constant() const;
  std::optional<int64_t> integer_constant() const;

  Expr With(llvm::Value* value) const { return {*emitter_, value, is_unsigned_}; }
  Expr Like(Expr other) const;  // Gives a number this one's type.
  Expr AsUnsigned(bool is_unsigned = true) const { return {*emitter_, value_, is_unsigned}; }

 private:
  const Emitter* emitter_ = nullptr;
  llvm::Value* value_ = nullptr;
  bool is_unsigned_ = false;
  double real_ = 0;
  int64_t integer_ = 0;
};
using Exprs = absl::InlinedVector<Expr, 4>;

// Integers wrap. Division and shifts have LLVM's preconditions.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator%(Expr a, Expr b);
Expr operator<<(Expr a, Expr b);
Expr operator>>(Expr a, Expr b);
Expr operator&(Expr a, Expr b);
Expr operator|(Expr a, Expr b);
Expr operator^(Expr a, Expr b);
Expr operator-(Expr a);
Expr operator~(Expr a);

// As in C++, only != is true of a NaN.
Expr operator==(Expr a, Expr b);
Expr operator!=(Expr a, Expr b);
Expr operator<(Expr a, Expr b);
Expr operator<=(Expr a, Expr b);
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }

Expr Select(Expr condition, Expr if_true, Expr if_false);
// A NaN in `x` stays, and one in `limit` is ignored. Each is one instruction on x86.
Expr AtLeast(Expr x, Expr limit);
Expr AtMost(Expr x, Expr limit);
inline Expr Clamp(Expr x, Expr low, Expr high) { return AtMost(AtLeast(x, low), high); }
Expr Abs(Expr x);

// Floats.
Expr MultiplyAdd(Expr a, Expr b, Expr c);  // Rounded once if the target can.
Expr CopySign(Expr magnitude, Expr sign);
Expr Sqrt(Expr x);
Expr Floor(Expr x);
Expr Ceil(Expr x);
Expr Truncate(Expr x);
Expr RoundToEven(Expr x);
Expr EitherIsNan(Expr a, Expr b);
inline Expr IsNan(Expr x) { return EitherIsNan(x, x); }

// Integers.
Expr PopulationCount(Expr x);
Expr CountLeadingZeros(Expr x);

// Conversions of value. A float must be in the range of the integer type that it is truncated to.
Expr ToFloat(Expr x, int width);
Expr ToInteger(Expr x, int width, bool is_unsigned = false);
// Conversions that keep the bits.
Expr Bits(Expr x);  // Signed.
Expr FloatFromBits(Expr bits);

Expr Index(Expr peer, int64_t number);   // A 64-bit scalar.
Expr Broadcast(Expr scalar, Expr like);  // To as many lanes as `like` has.
// Entry `index` of a table of floats of the given width. The index must be in range.
Expr LoadEntry(absl::Span<const double> table, int width, Expr index);

// Control flow. The builder must be at the end of its block.

// `usual`, but what `rare` gives in the lanes where `condition` holds. `rare` runs only if there are any.
Exprs Rarely(Expr condition, const Exprs& usual, absl::FunctionRef<Exprs()> rare);

// `body(x)`, as a call to a function that the module holds once for each name and type of `x`. For cold code,
// which is then compiled only once.
Exprs Outlined(std::string_view name, Expr x, absl::FunctionRef<Exprs(Expr)> body);

// A function of the C library, on scalars of one type.
Expr CallLibrary(std::string_view name, Expr a, Expr b);

// Applies `step` to the state, in all lanes, once and then while it reports that any lane has more to do.
struct Iteration {
  Exprs state;
  Expr more;
};
Exprs Iterate(const Exprs& initial, absl::FunctionRef<Iteration(const Exprs&)> step);

}  // namespace kiln::math
