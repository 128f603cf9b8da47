// Decompositions by cuSOLVER where it is present and faster, and otherwise by the loops of algorithms.h,
// whose conventions they have.
#pragma once

#include <cstdint>
#include <optional>

#include "xla/backends/gpu/libraries/array.h"
#include "xla/backends/gpu/libraries/catalog.h"

namespace kiln::gpu {

struct SvdOptions {
  bool wants_vectors = true;  // If not, their contents mean nothing.
  bool is_full = true;
  bool by_jacobi = false;
};

class Decomposer {
 public:
  explicit Decomposer(Catalog& catalog) : catalog_(catalog) {}

  Arrays Potrf(const Array& a, bool lower);  // The factor, with the other half of `a`, and info.
  Arrays Getrf(const Array& a);              // The factors, the pivots counted from 1, and info.
  Arrays Geqrf(const Array& a);
  Array Orgqr(const Array& reflectors, const Array& taus);
  Array Ormqr(const Array& reflectors, const Array& taus, const Array& c, bool left, bool adjoint);
  Arrays Syevd(const Array& a, bool lower);
  Arrays Gesvd(const Array& a, const SvdOptions& options);  // Of any shape.

  // These give nothing where the operation's own expansion should serve.
  std::optional<Arrays> PotrfByLibrary(const Array& a, bool lower);
  std::optional<Array> TrsmByLibrary(const Array& a, const Array& b, const Triangle& triangle);

 private:
  // Completes `problem` from its first operand. The operands and results are in the library's own layout.
  std::optional<Arrays> Call(libraries::DecompositionProblem problem, const Arrays& operands);

  Catalog& catalog_;
};

}  // namespace kiln::gpu
