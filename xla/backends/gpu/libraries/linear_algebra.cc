#include "xla/backends/gpu/libraries/linear_algebra.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "xla/backends/gpu/libraries/algorithms.h"
#include "xla/backends/gpu/libraries/decomposer.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/expand_random_bits.h"
#include "xla/passes/factorizations.h"

namespace kiln::gpu {
namespace {

using enum ElementType;

constexpr int64_t kLargestJacobiSvd = 1024;  // JAX's own threshold on GPUs.

bool Flag(const CustomCall& call, std::string_view name) {
  return KernelCall{.attributes = call.attributes}.Integer(name, 0).value_or(0) != 0;
}

// One of JAX's calls. Its operands are batches of matrices, as in algorithms.h.
struct Request {
  Decomposer& decomposer;
  const Instruction& instruction;
  const CustomCall& call;
  Tensors operands;

  const Tensor& a() const { return operands[0]; }
  int64_t m() const { return a().size(kRows); }
  int64_t n() const { return a().size(kColumns); }
  char Letter(std::string_view name) const { return LapackOption(call, name); }
  bool IsLower() const { return Letter("uplo") == 'L' || Flag(call, "lower"); }
};

// Empty if the operands do not fit together. A null array stands for a result that means nothing.
using Answer = Tensors;

Answer Potrf(const Request& r) { return r.m() == r.n() ? r.decomposer.Potrf(r.a(), r.IsLower()) : Answer(); }
Answer Getrf(const Request& r) { return r.decomposer.Getrf(r.a()); }
Answer Geqrf(const Request& r) { return r.decomposer.Geqrf(r.a()); }
Answer Syevd(const Request& r) { return r.m() == r.n() ? r.decomposer.Syevd(r.a(), r.IsLower()) : Answer(); }

Answer Orgqr(const Request& r) {
  if (r.m() < r.n() || r.operands[1].size(kColumns) > r.n()) return {};
  return {r.decomposer.Orgqr(r.a(), r.operands[1])};
}

Answer Ormqr(const Request& r) {
  const Tensor &taus = r.operands[1], &c = r.operands[2];
  const bool left = Flag(r.call, "left");
  if (r.m() != c.size(left ? kRows : kColumns) || taus.size(kColumns) > std::min(r.m(), r.n())) return {};
  return {r.decomposer.Ormqr(r.a(), taus, c, left, Flag(r.call, "transpose"))};
}

Answer Sytrd(const Request& r) {
  if (r.m() != r.n()) return {};
  Tensors results = algorithms::Sytrd(r.a(), r.IsLower());
  results.emplace_back();
  return results;
}

Answer Svd(const Request& r, bool by_jacobi, auto arrange) {
  const char mode = r.Letter("mode");
  const SvdOptions options{.wants_vectors = mode == 'A' || mode == 'S' || Flag(r.call, "compute_uv"),
                           .is_full = mode == 'A' || Flag(r.call, "full_matrices"),
                           .by_jacobi = by_jacobi};
  const Tensors results = r.decomposer.Gesvd(r.a(), options);
  const auto [second, third] =
      options.wants_vectors ? arrange(results[1], results[2]) : std::pair<Tensor, Tensor>();
  return {{}, results[0], second, third, results[3]};
}

// JAX passes a wide matrix to the GPU as its transpose, and so gets the vectors the other way round.
Answer Gesvd(const Request& r) {
  return Svd(r, /*by_jacobi=*/false, [&](const Tensor& u, const Tensor& vt) {
    return Flag(r.call, "transposed") ? std::pair(vt, u) : std::pair(u, vt);
  });
}

Answer Gesdd(const Request& r) {
  return Svd(r, std::max(r.m(), r.n()) <= kLargestJacobiSvd,
             [](const Tensor& u, const Tensor& vt) { return std::pair(u, vt); });
}

Answer Gesvdj(const Request& r) {
  return Svd(r, /*by_jacobi=*/true,
             [](const Tensor& u, const Tensor& vt) { return std::pair(u, Adjoint(vt)); });
}

Answer Trsm(const Request& r) {
  const Tensor& b = r.operands[1];
  const Triangle triangle{.lower = r.IsLower(),
                          .left_side = r.Letter("side") == 'L',
                          .unit_diagonal = r.Letter("diag") == 'U',
                          .transpose = r.Letter("trans_x") == 'N'   ? Triangle::Transpose::kNone
                                       : r.Letter("trans_x") == 'T' ? Triangle::Transpose::kTranspose
                                                                    : Triangle::Transpose::kAdjoint};
  if (r.m() != r.n() || r.m() != b.size(triangle.left_side ? kRows : kColumns)) return {};
  if (const std::optional<Tensor> x = r.decomposer.TrsmByLibrary(r.a(), b, triangle)) return {*x};
  return {b.With(b.builder().Infer(Opcode::kTriangularSolve, ValuesOf(r.operands), triangle)->result())};
}

// LAPACK's form also returns the diagonals, which it has spoiled, and info.
template <bool kPerturbs>
Answer Gtsv(const Request& r) {
  const auto& [below, diagonal, above, b] =
      std::tie(r.operands[0], r.operands[1], r.operands[2], r.operands[3]);
  if (below.sizes() != diagonal.sizes() || above.sizes() != diagonal.sizes() || r.n() != b.size(kRows)) {
    return {};
  }
  const Tensors results =
      algorithms::Gtsv(below.Transposed(), diagonal.Transposed(), above.Transposed(), b, kPerturbs);
  return r.instruction.shapes.size() == 1 ? Answer{results[0]} : Answer{{}, {}, {}, results[0], results[1]};
}

Answer Syrk(const Request& r) {
  const Tensor a = Flag(r.call, "transpose") ? r.a().Transposed() : r.a(), &c = r.operands[1];
  if (c.size(kRows) != a.size(kRows) || c.size(kColumns) != a.size(kRows)) return {};
  return {MatrixProduct(a, a.Transposed()) * r.operands[2] + c * r.operands[3]};
}

Answer UpdateCholesky(const Request& r) {
  if (IsComplex(r.a().type()) || r.m() != r.n() || r.operands[1].size(kColumns) != r.n()) return {};
  return {algorithms::UpdateCholesky(r.a(), r.operands[1]), {}};
}

Answer PermutationOfPivots(const Request& r) {
  const Shape& result = r.instruction.shape();
  return result.rank() == 0 ? Answer()
                            : Answer{algorithms::PermutationOfPivots(r.a(), result.dimensions.back())};
}

Answer ThreeFry(const Request& r) {
  const Values words = ValuesOf(r.operands);
  return TensorsOf(r.a().builder(),
                   ThreeFry2x32(r.a().builder(), {words[0], words[1]}, {words[2], words[3]}));
}

struct Routine {
  std::string_view name;
  Answer (*answer)(const Request&);
  std::string_view ranks;     // Of each operand, beside the batch.
  ElementType type = kToken;  // Of the operands, if it is not one of LAPACK's four.
};

constexpr Routine kRoutines[] = {
    {"potrf", Potrf, "2"},
    {"getrf", Getrf, "2"},
    {"geqrf", Geqrf, "2"},
    {"orgqr", Orgqr, "21"},
    {"ungqr", Orgqr, "21"},
    {"ormqr", Ormqr, "212"},
    {"unmqr", Ormqr, "212"},
    {"syevd", Syevd, "2"},
    {"heevd", Syevd, "2"},
    {"sytrd", Sytrd, "2"},
    {"hetrd", Sytrd, "2"},
    {"gesvd", Gesvd, "2"},
    {"gesdd", Gesdd, "2"},
    {"gesvdj", Gesvdj, "2"},
    {"gesvdp", Gesvdj, "2"},
    {"trsm", Trsm, "22"},
    {"gtsv", Gtsv<false>, "1112"},
    {"gtsv2", Gtsv<false>, "1112"},
    {"tridiagonal_solve_perturbed", Gtsv<true>, "1112"},
    {"syrk", Syrk, "2200"},
    {"cholesky_update", UpdateCholesky, "21"},
    {"lu_pivots_to_permutation", PermutationOfPivots, "1", kS32},
    {"threefry2x32", ThreeFry, "0000", kU32},
};

// "potrf" for cusolver_potrf_ffi, hipsolver_potrf_ffi and lapack_spotrf_ffi. Empty for a target that is not
// JAX's.
std::string_view RoutineName(std::string_view target) {
  absl::ConsumeSuffix(&target, "_ffi");
  if (target == "tridiagonal_solve_perturbed") return target;
  if (absl::ConsumePrefix(&target, "lapack_")) return target.substr(target.empty() ? 0 : 1);
  if (!absl::ConsumePrefix(&target, "cu") && !absl::ConsumePrefix(&target, "hip")) return "";
  for (const std::string_view family : {"solver_", "sparse_", "hybrid_", "_"}) {
    if (absl::ConsumePrefix(&target, family)) return target;
  }
  return "";
}

// Flattens the batch, which the first operand decides. A scalar serves the whole batch.
std::optional<Tensors> AsMatrices(Builder& builder, ValueSpan operands, std::string_view ranks) {
  const int64_t batch_rank =
      operands.size() == ranks.size() ? operands[0].shape().rank() - (ranks[0] - '0') : -1;
  if (batch_rank < 0) return std::nullopt;
  const DimensionSpan batch = DimensionSpan(operands[0].dimensions()).first(batch_rank);
  Tensors arrays;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t rank = ranks[i] - '0';
    Value operand = operands[i];
    if (rank == 0 && operand.shape().rank() == 0) operand = builder.Broadcast(operand, Joined(batch, {}));
    const DimensionSpan sizes = operand.dimensions();
    if (operand.type() != operands[0].type() || std::ssize(sizes) != batch_rank + rank ||
        sizes.first(batch_rank) != batch) {
      return std::nullopt;
    }
    arrays.emplace_back(builder, builder.Reshape(operand, {Product(batch), rank == 2 ? sizes[batch_rank] : 1,
                                                           rank > 0 ? sizes.back() : 1}));
  }
  return arrays;
}

// The routines work on the matrices that the layouts describe. These are column-major, but for the few calls
// in which JAX has no layouts.
bool HasUsualLayout(const Routine& routine, const Instruction& instruction) {
  const CustomCall& call = instruction.get<CustomCall>();
  const size_t position = routine.ranks.find('2');
  if (position == routine.ranks.npos) return true;
  if (routine.answer == Syrk || routine.answer == UpdateCholesky || Flag(call, "transposed")) {
    return call.operand_layouts.empty();
  }
  return IsColumnMajor(call.operand_layouts, position, instruction.operands[position].shape().rank());
}

absl::StatusOr<Values> Lower(Builder& builder, Decomposer& decomposer, const Routine& routine,
                             const Instruction& instruction) {
  const auto mismatch = [&] {
    return InvalidArgument(instruction.get<CustomCall>().target, " cannot take (",
                           absl::StrJoin(ShapesOf(instruction.operands), ", "), ") and give (",
                           absl::StrJoin(instruction.shapes, ", "), ") in these layouts\n  in ",
                           Describe(instruction));
  };
  const std::optional<Tensors> operands = AsMatrices(builder, instruction.operands, routine.ranks);
  if (!operands || instruction.shapes.empty() || !HasUsualLayout(routine, instruction)) return mismatch();
  const ElementType type = operands->front().type();
  if (routine.type != kToken ? type != routine.type
                             : std::ranges::count(libraries::kSolverTypes, type) == 0) {
    return InvalidArgument("Unsupported dtype ", type, " in ", Describe(instruction));
  }

  // Without a matrix there is nothing to compute, though a permutation needs no pivots, and Q no reflectors.
  const bool is_empty = Product(operands->front().sizes()) == 0 && routine.answer != PermutationOfPivots &&
                        routine.answer != Ormqr && routine.answer != Syrk;
  const Answer answer =
      is_empty ? Answer(instruction.shapes.size())
               : routine.answer({decomposer, instruction, instruction.get<CustomCall>(), *operands});
  if (answer.size() != instruction.shapes.size()) return mismatch();
  Values results;
  for (size_t i = 0; i < answer.size(); ++i) {
    const Shape& shape = instruction.shapes[i];
    const Value value = answer[i].value();
    if (shape.type == kToken ||
        (value && (value.type() != shape.type || value.shape().element_count() != shape.element_count()))) {
      return mismatch();
    }
    results.push_back(value ? builder.Reshape(value, shape.dimensions) : builder.Splat(shape, 0));
  }
  return results;
}

// The runtime runs a call that is registered only for the host there, on copies of its buffers.
std::optional<Values> CallHost(Builder& builder, Instruction instruction, std::string_view name) {
  CustomCall& call = std::get<CustomCall>(instruction.attributes);
  const bool is_eig = name == "eig_real" || name == "eig_comp";
  if ((!is_eig && name != "geqp3") || call.target.starts_with("lapack_") || instruction.operands.empty()) {
    return std::nullopt;
  }
  const ElementType type = instruction.operands[0].type();
  const size_t kind = std::ranges::find(libraries::kSolverTypes, type) - libraries::kSolverTypes.begin();
  if (kind == libraries::kSolverTypes.size()) return std::nullopt;

  const auto job = [&](std::string_view side) {
    return ForeignAttribute{absl::StrCat("compute_", side),
                            Literal::ScalarFromBits(kU8, Flag(call, side) ? 'V' : 'N')};
  };
  call.attributes = is_eig ? ForeignDictionary{job("left"), job("right")} : ForeignDictionary();
  call.target =
      absl::StrCat("lapack_", std::string_view("sdcz").substr(kind, 1), is_eig ? "geev" : "geqp3", "_ffi");
  return builder.Add(std::move(instruction))->results();
}

// The HLO operations, where the library serves.
std::optional<Values> LowerTriangular(Builder& builder, Decomposer& decomposer,
                                      const Instruction& instruction) {
  const Shape& shape = instruction.shape();
  const Triangle& triangle = instruction.get<Triangle>();
  const bool is_solve = instruction.opcode == Opcode::kTriangularSolve;
  Tensors operands = *AsMatrices(builder, instruction.operands, is_solve ? "22" : "2");
  for (Tensor& operand : operands) operand = operand.As(IsNarrowFloat(shape.type) ? kF32 : shape.type);
  std::optional<Tensor> result;
  if (is_solve) {
    result = decomposer.TrsmByLibrary(operands[0], operands[1], triangle);
  } else if (const std::optional<Tensors> results = decomposer.PotrfByLibrary(operands[0], triangle.lower)) {
    const Tensor &factor = (*results)[0], rows = factor.Positions(kRows),
                 columns = factor.Positions(kColumns);
    result = Where(triangle.lower ? rows < columns : rows > columns, 0,
                   Where(Equal((*results)[1], 0), factor, NAN));
  }
  if (!result) return std::nullopt;
  return Values{result->As(shape.type).Reshaped(shape.dimensions).value()};
}

}  // namespace

absl::StatusOr<bool> LowerLinearAlgebra(Module& module, Catalog& catalog) {
  Decomposer decomposer(catalog);
  absl::Status status;
  const bool changed =
      Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
        if (instruction.opcode == Opcode::kCholesky || instruction.opcode == Opcode::kTriangularSolve) {
          return LowerTriangular(builder, decomposer, instruction);
        }
        if (instruction.opcode != Opcode::kCustomCall || instruction.HasSideEffect()) return std::nullopt;
        const std::string_view name = RoutineName(instruction.get<CustomCall>().target);
        if (name.empty()) return std::nullopt;
        const Routine* const routine = std::ranges::find(kRoutines, name, &Routine::name);
        if (routine == std::end(kRoutines)) return CallHost(builder, instruction, name);
        absl::StatusOr<Values> results = Lower(builder, decomposer, *routine, instruction);
        status.Update(results.status());
        return results.ok() ? std::optional(*std::move(results)) : std::nullopt;
      });
  KILN_RETURN_IF_ERROR(status);
  return changed;
}

}  // namespace kiln::gpu
