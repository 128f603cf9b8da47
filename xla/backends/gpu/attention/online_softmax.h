// One block's share of attention, softmax(logits(Q K^T)) V, with the scores never leaving the registers.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "xla/backends/gpu/architecture.h"
#include "xla/base/element_type.h"
#include "xla/codegen/math/expression.h"

namespace kiln::gpu {

using math::Expr;
class WarpCode;

// Each warp takes 16 rows of Q, and the block goes through K and V `keys` at a time.
struct AttentionTiles {
  ElementType query_type;  // Also that of the products' factors: f32, bf16 or f16.
  ElementType key_type;    // Of K and V.
  int64_t key_size, value_size;
  int64_t alignment;  // Of the rows of Q, K and V and of their sizes, in bytes: a power of two up to 16.
  bool is_precise;    // Otherwise f32 factors may be rounded to TF32.
  int warps;
  int keys;  // A multiple of 16.
  bool pads_rows = true;

  int rows() const { return 16 * warps; }
  int64_t shared_bytes() const;
  void FitIn(
      const Architecture& architecture);  // Gives up keys, and then padding, for registers and shared memory.
  std::string ToString() const;
};

// Where a block's rows and keys are, and what becomes of its scores. Rows are numbered from zero.
class AttentionSource {
 public:
  virtual ~AttentionSource() = default;

  virtual math::Exprs Locate(Expr row) = 0;  // Whatever the methods below need to know of a row.
  virtual llvm::Value* QueryOf(const math::Exprs& row) = 0;
  virtual std::pair<llvm::Value*, llvm::Value*> KeyAndValueOf(Expr key) = 0;
  virtual Expr Logit(Expr product, const math::Exprs& row, Expr key) = 0;
  virtual void StoreResult(const math::Exprs& row, Expr column, Expr value) = 0;
  virtual void StoreLogOfSum(const math::Exprs&, Expr) {}
};

// There must be a row, and a key. The source is asked only about rows and keys in these ranges.
void EmitAttention(WarpCode& code, const AttentionTiles& tiles, AttentionSource& source, Expr row_count,
                   Expr first_key, Expr end_key);

}  // namespace kiln::gpu
