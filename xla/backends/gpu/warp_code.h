// What a warp kernel is written in: formulas, memory, and 16 by 16 tiles that a warp holds in its registers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "xla/backends/gpu/dialect.h"
#include "xla/codegen/control_flow.h"
#include "xla/codegen/math/expression.h"

namespace kiln::gpu {

using math::Expr;

inline constexpr int kTileSide = 16;

// A lane's share of a tile: four columns of each of its rows. The four lanes of a row differ in their
// quarter.
using Tile = std::vector<std::array<llvm::Value*, 4>>;

class WarpCode {
 public:
  WarpCode(llvm::IRBuilder<>& builder, Dialect& dialect, const ElementFeatures& features, int warp_size);

  ControlFlow& flow() { return flow_; }
  Dialect& dialect() const { return dialect_; }
  int warp_size() const { return warp_size_; }
  Expr thread() const { return thread_; }

  // Integers are signed.
  Expr Of(llvm::Value* value) const { return {emitter_, value}; }
  Expr Integer(int32_t value) const { return Of(builder_.getInt32(value)); }
  Expr Float(float value) const { return Of(llvm::ConstantFP::get(builder_.getFloatTy(), value)); }
  // Of a number that is not negative.
  static Expr Quotient(Expr x, int64_t divisor) { return (x.AsUnsigned() / divisor).AsUnsigned(false); }
  static Expr Remainder(Expr x, int64_t divisor) { return (x.AsUnsigned() % divisor).AsUnsigned(false); }
  Expr Exp(Expr x);  // As a softmax needs it: quick, and x is not positive.
  void If(Expr condition, absl::FunctionRef<void()> body);

  llvm::Value* Advance(llvm::Value* address, Expr count, int64_t unit_bytes);
  Expr Load(ElementType type, llvm::Value* address);               // A float comes as an f32.
  void Store(ElementType type, llvm::Value* address, Expr value);  // Rounds an f32.
  // The factors of a tile product, which are in memory form.
  llvm::Value* Factor(Expr value, ElementType type);
  LlvmValues LoadFactors(llvm::Value* address, int64_t count, ElementType stored,
                         ElementType type);  // Aligned.

  int tile_rows() const { return warp_size_ == 32 ? 2 : 1; }
  Expr Row(int number) const;
  Expr Column(int number) const;
  Expr quarter() const;
  Tile Zeros() const;
  // Combines what the four lanes of a row hold, and gives all of them the result.
  Expr AcrossRow(Expr value, absl::FunctionRef<Expr(Expr, Expr)> combine);
  // sums[m][n] += a[m][k] * b[n][k] over k, in f32. Unless `is_precise`, f32 factors may be rounded to TF32.
  void Multiply(ElementType type, const Tile& a, const Tile& b, Tile& sums, bool is_precise);

 private:
  void MultiplyAsHardwareDoes(ElementType type, const Tile& a, const Tile& b, Tile& sums);
  Tile Map(Tile tile, absl::FunctionRef<Expr(Expr)> function) const;

  llvm::IRBuilder<>& builder_;
  Dialect& dialect_;
  ControlFlow flow_;
  const math::Emitter emitter_;
  const int warp_size_;
  const Expr thread_;
};

}  // namespace kiln::gpu
