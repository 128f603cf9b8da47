// Decompositions by cuSOLVER where it is present and faster, and otherwise by the loops of algorithms.h,
// whose conventions they have.
#pragma once

#include <cstdint>
#include <optional>

#include "xla/backends/gpu/libraries/catalog.h"
#include "xla/passes/tensor.h"

namespace kiln::gpu {

struct SvdOptions {
  bool wants_vectors = true;  // If not, their contents mean nothing.
  bool is_full = true;
  bool by_jacobi = false;
};

class Decomposer {
 public:
  explicit Decomposer(Catalog& catalog) : catalog_(catalog) {}

  Tensors Potrf(const Tensor& a, bool lower);  // The factor, with the other half of `a`, and info.
  Tensors Getrf(const Tensor& a);              // The factors, the pivots counted from 1, and info.
  Tensors Geqrf(const Tensor& a);
  Tensor Orgqr(const Tensor& reflectors, const Tensor& taus);
  Tensor Ormqr(const Tensor& reflectors, const Tensor& taus, const Tensor& c, bool left, bool adjoint);
  Tensors Syevd(const Tensor& a, bool lower);
  Tensors Gesvd(const Tensor& a, const SvdOptions& options);  // Of any shape.

  // These give nothing where the operation's own expansion should serve.
  std::optional<Tensors> PotrfByLibrary(const Tensor& a, bool lower);
  std::optional<Tensor> TrsmByLibrary(const Tensor& a, const Tensor& b, const Triangle& triangle);

 private:
  // Completes `problem` from its first operand. The operands and results are in the library's own layout.
  std::optional<Tensors> Call(libraries::DecompositionProblem problem, const Tensors& operands);

  Catalog& catalog_;
};

}  // namespace kiln::gpu
