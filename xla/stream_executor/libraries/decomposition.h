// Decompositions and triangular solves of batches of matrices, by cuSOLVER and cuBLAS.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/shape.h"
#include "xla/stream_executor/libraries/solver_api.h"

namespace kiln::libraries {

// The conventions are LAPACK's. Matrices are column-major, so an array of them is [batch, columns, rows]. The
// first operand, `a`, is m by n, and is overwritten as the first result. `info` has an s32 for each matrix.
struct DecompositionProblem {
  using Api = SolverApi;
  enum class Routine : uint8_t {
    kPotrf,   // (a) -> (a, info). The other half of `a` may be spoiled.
    kGetrf,   // (a) -> (a, pivots, info)
    kGeqrf,   // (a) -> (a, taus, info)
    kOrgqr,   // (a, k taus) -> (a, info)
    kOrmqr,   // (a, k reflectors, k taus) -> (a, info)
    kSyevd,   // (a) -> (a, values, info)
    kGesvd,   // (a) -> (a, values, k columns of u, v^H, info), where m >= n, and k is m or n.
    kGesvdj,  // The same by Jacobi's method, with v in place of v^H.
    kTrsm,    // (a, triangle) -> (a)
  };

  Routine routine = Routine::kPotrf;
  ElementType type = ElementType::kF32;  // One of kSolverTypes.
  int64_t batch = 1, m = 0, n = 0, k = 0;
  SolverHalf half = kLowerHalf;
  SolverSide side = kLeftSide;
  SolverForm form = kPlainForm;
  bool has_unit_diagonal = false;
  bool wants_vectors = true;  // Of the SVD. They have their places either way.

  std::vector<Shape> Operands() const;
  std::vector<Shape> Results() const;
};

// The library has one algorithm, which may need more than the limit.
absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<SolverApi>& library,
                                               const DecompositionProblem& problem, int64_t workspace_limit);

}  // namespace kiln::libraries
