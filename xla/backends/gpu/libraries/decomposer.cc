#include "xla/backends/gpu/libraries/decomposer.h"

#include <algorithm>

#include "xla/backends/gpu/libraries/algorithms.h"
#include "xla/passes/factorizations.h"

namespace kiln::gpu {
namespace {

using enum libraries::DecompositionProblem::Routine;
using enum libraries::SolverForm;
using enum libraries::SolverHalf;
using enum libraries::SolverSide;

// Up to this order an elimination is unrolled, and fuses with its neighbours.
constexpr int64_t kLargestTinyOrder = 8;

bool IsTiny(const Tensor& a) { return std::max(a.size(kRows), a.size(kColumns)) <= kLargestTinyOrder; }

// A routine that has no batched form takes a call for each matrix, where a loop takes a step for each column.
bool PrefersLoop(const Tensor& a, int64_t steps) { return IsTiny(a) || a.size(kBatch) > steps; }

// The results of passes/factorizations.h, with their vectors and numbers as matrices.
Tensors AsMatrices(Builder& builder, ValueSpan values) {
  Tensors arrays = TensorsOf(builder, values);
  for (Tensor& array : arrays) {
    const size_t rank = array.sizes().size();
    if (rank < 3) array = array.Reshaped({array.size(kBatch), 1, rank == 2 ? array.size(1) : 1});
  }
  return arrays;
}

}  // namespace

std::optional<Tensors> Decomposer::Call(libraries::DecompositionProblem problem, const Tensors& operands) {
  const Tensor& first = operands[0];
  problem.type = first.type();
  problem.batch = first.size(kBatch);
  problem.m = first.size(kColumns);
  problem.n = first.size(kRows);
  const std::optional<KernelCall> call = catalog_.Offer(problem);
  if (!call) return std::nullopt;
  return AsMatrices(first.builder(), EmitCall(first.builder(), *call, ValuesOf(operands)));
}

std::optional<Tensors> Decomposer::PotrfByLibrary(const Tensor& a, bool lower) {
  if (IsTiny(a)) return std::nullopt;
  const std::optional<Tensors> results =
      Call({.routine = kPotrf, .half = lower ? kLowerHalf : kUpperHalf}, {a.Transposed()});
  if (!results) return std::nullopt;
  const Tensor rows = a.Positions(kRows), columns = a.Positions(kColumns);
  return Tensors{Where(lower ? rows < columns : rows > columns, a, (*results)[0].Transposed()),
                 (*results)[1]};
}

Tensors Decomposer::Potrf(const Tensor& a, bool lower) {
  if (const std::optional<Tensors> results = PotrfByLibrary(a, lower)) return *results;
  return AsMatrices(a.builder(), kiln::Potrf(a.builder(), a.value(), lower));
}

Tensors Decomposer::Getrf(const Tensor& a) {
  const int64_t m = a.size(kRows), n = a.size(kColumns);
  if (m == n ? !IsTiny(a) : !PrefersLoop(a, std::min(m, n))) {
    if (const std::optional<Tensors> results = Call({.routine = kGetrf}, {a.Transposed()})) {
      return {(*results)[0].Transposed(), (*results)[1], (*results)[2]};
    }
  }
  return AsMatrices(a.builder(), kiln::Getrf(a.builder(), a.value()));
}

Tensors Decomposer::Geqrf(const Tensor& a) {
  if (!PrefersLoop(a, std::min(a.size(kRows), a.size(kColumns)))) {
    if (const std::optional<Tensors> results = Call({.routine = kGeqrf}, {a.Transposed()})) {
      return {(*results)[0].Transposed(), (*results)[1]};
    }
  }
  return algorithms::Geqrf(a);
}

Tensor Decomposer::Orgqr(const Tensor& reflectors, const Tensor& taus) {
  const int64_t count = taus.size(kColumns);
  if (!PrefersLoop(reflectors, count)) {
    if (const std::optional<Tensors> results =
            Call({.routine = kOrgqr, .k = count}, {reflectors.Transposed(), taus})) {
      return (*results)[0].Transposed();
    }
  }
  return algorithms::Orgqr(reflectors, taus, reflectors.size(kColumns));
}

Tensor Decomposer::Ormqr(const Tensor& reflectors, const Tensor& taus, const Tensor& c, bool left,
                         bool adjoint) {
  const int64_t count = taus.size(kColumns);
  if (!PrefersLoop(reflectors, count)) {
    const libraries::SolverForm form = !adjoint              ? kPlainForm
                                       : IsComplex(c.type()) ? kAdjointForm
                                                             : kTransposedForm;
    if (const std::optional<Tensors> results =
            Call({.routine = kOrmqr, .k = count, .side = left ? kLeftSide : kRightSide, .form = form},
                 {c.Transposed(), reflectors.Slice(kColumns, 0, count).Transposed(), taus})) {
      return (*results)[0].Transposed();
    }
  }
  return algorithms::Ormqr(reflectors, taus, c, left, adjoint);
}

Tensors Decomposer::Syevd(const Tensor& a, bool lower) {
  if (const std::optional<Tensors> results =
          Call({.routine = kSyevd, .half = lower ? kLowerHalf : kUpperHalf}, {a.Transposed()})) {
    return {(*results)[0].Transposed(), (*results)[1], (*results)[2]};
  }
  return algorithms::Syevd(a, lower);
}

Tensors Decomposer::Gesvd(const Tensor& a, const SvdOptions& options) {
  const int64_t m = a.size(kRows), n = a.size(kColumns);
  if (m < n) {
    const Tensors results = Gesvd(a.Transposed(), options);
    return {results[0], results[2].Transposed(), results[1].Transposed(), results[3]};
  }
  const int64_t u_columns = options.wants_vectors && options.is_full ? m : n;
  // The library takes a batch of small matrices at once, but only in the full form.
  const bool is_batched = options.by_jacobi && a.size(kBatch) > 1 && m <= libraries::kLargestBatchedJacobi;
  const std::optional<Tensors> results = Call({.routine = options.by_jacobi ? kGesvdj : kGesvd,
                                               .k = is_batched ? m : u_columns,
                                               .wants_vectors = options.wants_vectors},
                                              {a.Transposed()});
  if (!results) return algorithms::Gesvd(a, u_columns);
  const Tensor& v = (*results)[3];
  return {(*results)[1], (*results)[2].Slice(kRows, 0, u_columns).Transposed(),
          options.by_jacobi ? Conjugate(v) : v.Transposed(), (*results)[4]};
}

// The library sees both matrices transposed, which exchanges the sides and the halves, and copies nothing.
std::optional<Tensor> Decomposer::TrsmByLibrary(const Tensor& a, const Tensor& b, const Triangle& triangle) {
  if (IsTiny(a)) return std::nullopt;
  const libraries::SolverForm form =
      triangle.transpose == Triangle::Transpose::kNone                             ? kPlainForm
      : triangle.transpose == Triangle::Transpose::kAdjoint && IsComplex(a.type()) ? kAdjointForm
                                                                                   : kTransposedForm;
  const std::optional<Tensors> results = Call({.routine = kTrsm,
                                               .half = triangle.lower ? kUpperHalf : kLowerHalf,
                                               .side = triangle.left_side ? kRightSide : kLeftSide,
                                               .form = form,
                                               .has_unit_diagonal = triangle.unit_diagonal},
                                              {b, a});
  return results ? std::optional((*results)[0]) : std::nullopt;
}

}  // namespace kiln::gpu
