#include "xla/passes/inline_lapack.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/factorizations.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

constexpr int64_t kMaxOrder = 8;
constexpr int64_t kMaxRightHandSides = 16;
constexpr int64_t kMinBatchOutsideLoops = 64;

// Anyone may call these targets, so a call must be just as JAX makes it. Others reach LAPACK, which checks
// them.
std::optional<Values> Inline(Builder& builder, const Instruction& instruction, int64_t min_batch) {
  const CustomCall& call = instruction.get<CustomCall>();
  const Values& operands = instruction.operands;
  if (operands.empty() || call.has_side_effect) return std::nullopt;
  const Value matrix = operands[0];
  const int64_t rank = matrix.shape().rank();
  if (rank < 2 || (matrix.type() != kF32 && matrix.type() != kF64) || matrix.shape().element_count() == 0 ||
      !IsColumnMajor(call.operand_layouts, 0, rank) || !IsColumnMajor(call.result_layouts, 0, rank)) {
    return std::nullopt;
  }
  const DimensionSpan batch = DimensionSpan(matrix.dimensions()).first(rank - 2);
  const int64_t rows = matrix.dimensions()[rank - 2], columns = matrix.dimensions()[rank - 1];
  if (std::max(rows, columns) > kMaxOrder || Product(batch) < min_batch) return std::nullopt;

  auto is = [&](std::string_view routine, size_t operand_count, const Shapes& results) {
    return call.target == absl::StrCat("lapack_", matrix.type() == kF32 ? "s" : "d", routine, "_ffi") &&
           operands.size() == operand_count && instruction.shapes == results;
  };
  const Shape info{kS32, Joined(batch, {})}, pivots{kS32, Joined(batch, {std::min(rows, columns)})};
  if (is("getrf", 1, {matrix.shape(), pivots, info})) return Getrf(builder, matrix);
  if (rows != columns) return std::nullopt;
  const bool lower = LapackOption(call, "uplo") == 'L';
  if (!lower && LapackOption(call, "uplo") != 'U') return std::nullopt;
  if (is("potrf", 1, {matrix.shape(), info})) return Potrf(builder, matrix, lower);

  const Value right = operands.back();
  if (!is("trsm", 2, {right.shape()}) || right.shape().rank() != rank ||
      !IsColumnMajor(call.operand_layouts, 1, rank)) {
    return std::nullopt;
  }
  const Triangle triangle{.lower = lower,
                          .left_side = LapackOption(call, "side") == 'L',
                          .unit_diagonal = LapackOption(call, "diag") == 'U',
                          .transpose = LapackOption(call, "trans_x") == 'N'
                                           ? Triangle::Transpose::kNone
                                           : Triangle::Transpose::kTranspose};
  const int64_t free = rank - (triangle.left_side ? 1 : 2);
  Shape expected = matrix.shape();
  expected.dimensions[free] = right.dimensions()[free];
  if (right.shape() != expected || expected.dimensions[free] > kMaxRightHandSides) return std::nullopt;
  return builder.Infer(kTriangularSolve, operands, triangle)->results();
}

bool InlineIn(Computation& computation, bool in_loop) {
  bool changed = false;
  changed |= Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    for (const auto& region : instruction.regions) {
      changed |= InlineIn(*region, in_loop || instruction.opcode == kWhile);
    }
    if (instruction.opcode != kCustomCall) return std::nullopt;
    return Inline(builder, instruction, in_loop ? 1 : kMinBatchOutsideLoops);
  });
  return changed;
}

}  // namespace

absl::StatusOr<bool> InlineLapack(Module& module) { return InlineIn(*module.entry, /*in_loop=*/false); }

}  // namespace kiln
