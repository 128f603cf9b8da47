#include "xla/backends/gpu/attention/paged.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "xla/backends/custom/custom_kernels.h"
#include "xla/backends/gpu/attention/online_softmax.h"
#include "xla/backends/gpu/attention/paged_plan.h"
#include "xla/backends/gpu/warp_code.h"
#include "xla/base/arithmetic.h"
#include "xla/codegen/math/functions.h"
#include "xla/hlo/rewrite.h"

namespace kiln::gpu {
namespace {

using enum ElementType;

constexpr int kMostWarps = 8;
constexpr int kDecodeKeys = 32;
constexpr int kMergeThreads = 256;

// The arguments of the two kernels that take pieces. Prefill writes the output, and decode partial results.
enum PieceArgument { kQueries, kCache, kPageTable, kPieces, kResults, kLogsOfSums };

// Entry `column` of row `row`, in a table of s32 that has `columns`.
Expr Entry(WarpCode& code, int argument, Expr row, int64_t columns, Expr column) {
  return code.Load(
      kS32, code.Advance(code.Advance(code.dialect().Argument(argument), row, 4 * columns), column, 4));
}

class PagedSource final : public AttentionSource {
 public:
  PagedSource(WarpCode& code, const AttentionProblem& problem, int64_t pieces, bool decodes)
      : code_(code),
        problem_(problem),
        pieces_(pieces),
        decodes_(decodes),
        block_(code.Of(code.dialect().BlockNumber())),
        head_(WarpCode::Remainder(block_, problem.kv_heads)),
        sequence_(Field(kPieceSequence)) {}

  Expr Field(PieceField field) const {
    return Entry(code_, kPieces, code_.Integer(field), pieces_,
                 WarpCode::Quotient(block_, problem_.kv_heads));
  }

  math::Exprs Locate(Expr row) override {
    const int64_t group = problem_.group_size();
    const Expr in_batch = Field(kPieceFirstRow) + row, token = WarpCode::Quotient(in_batch, group);
    const Expr query = token * problem_.query_heads + head_ * group + WarpCode::Remainder(in_batch, group);
    return {query, token + Field(kPiecePositionShift), decodes_ ? block_ * group + row : query};
  }

  llvm::Value* QueryOf(const math::Exprs& row) override {
    return RowOf(kQueries, row[kQuery], problem_.query_type);
  }

  std::pair<llvm::Value*, llvm::Value*> KeyAndValueOf(Expr key) override {
    const Expr page = Entry(code_, kPageTable, sequence_, problem_.pages_per_sequence,
                            WarpCode::Quotient(key, problem_.page_size));
    const int64_t row_bytes = problem_.head_size * ByteWidth(problem_.cache_type),
                  heads = 2 * problem_.kv_heads;
    llvm::Value* const keys = code_.Advance(
        RowOf(kCache, WarpCode::Remainder(key, problem_.page_size) * heads + head_ * 2, problem_.cache_type),
        page, problem_.page_size * heads * row_bytes);
    return {keys, code_.Advance(keys, code_.Integer(1), row_bytes)};
  }

  Expr Logit(Expr product, const math::Exprs& row, Expr key) override {
    Expr logit = product * problem_.logit_scale;
    if (problem_.soft_cap != 0) logit = Tanh(logit * (1.0 / problem_.soft_cap)) * problem_.soft_cap;
    // A decode piece holds only keys that its query sees, unless the mask is weak.
    if (decodes_ && problem_.skips_masked_keys()) return logit;
    const Expr masked =
        problem_.skips_masked_keys() ? code_.Float(problem_.mask_value) : logit + problem_.mask_value;
    Expr result = logit;
    if (problem_.is_causal) result = Select(key > row[kPosition], masked, result);
    if (problem_.window != 0) {
      result = Select(row[kPosition] - key >= std::min<int64_t>(problem_.window, INT32_MAX), masked, result);
    }
    return result;
  }

  void StoreResult(const math::Exprs& row, Expr column, Expr value) override {
    const ElementType type = decodes_ ? kF32 : problem_.query_type;
    code_.Store(type, code_.Advance(RowOf(kResults, row[kResult], type), column, ByteWidth(type)),
                value * problem_.output_scale);
  }

  void StoreLogOfSum(const math::Exprs& row, Expr value) override {
    if (decodes_) {
      code_.Store(kF32, code_.Advance(code_.dialect().Argument(kLogsOfSums), row[kResult], 4), value);
    }
  }

 private:
  enum RowFact { kQuery, kPosition, kResult };

  llvm::Value* RowOf(PieceArgument argument, Expr row, ElementType type) const {
    return code_.Advance(code_.dialect().Argument(argument), row, problem_.head_size * ByteWidth(type));
  }

  WarpCode& code_;
  const AttentionProblem& problem_;
  const int64_t pieces_;
  const bool decodes_;
  const Expr block_, head_, sequence_;
};

AttentionTiles TilesOf(const AttentionProblem& problem, int64_t rows, int64_t keys,
                       const Architecture& architecture) {
  const int64_t narrowest = std::min(ByteWidth(problem.query_type), ByteWidth(problem.cache_type));
  AttentionTiles tiles{
      problem.query_type,
      problem.cache_type,
      problem.head_size,
      problem.head_size,
      std::gcd(kWidestAccessBytes, problem.head_size * narrowest),
      /*is_precise=*/true,
      static_cast<int>(PowerOfTwoAbove(std::clamp<int64_t>(CeilDivide(rows, kTileSide), 1, kMostWarps))),
      static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(keys, kTileSide, 64)))};
  tiles.FitIn(architecture);
  return tiles;
}

WarpKernel PieceKernel(const AttentionProblem& problem, const AttentionTiles& tiles, int64_t pieces,
                       bool decodes, int warp_size) {
  const auto emit = [=](WarpCode& code) {
    PagedSource source(code, problem, pieces, decodes);
    const Expr rows = source.Field(kPieceRowCount);
    code.If(rows > 0, [&] {
      EmitAttention(code, tiles, source, rows, source.Field(kPieceFirstKey), source.Field(kPieceEndKey));
    });
  };
  return {.text = absl::StrFormat("paged %s of %s, scales %.9g and %.9g, cap %.9g, mask %.9g%s, window %d",
                                  decodes ? "decode" : "prefill", tiles.ToString(), problem.logit_scale,
                                  problem.output_scale, problem.soft_cap, problem.mask_value,
                                  problem.is_causal ? ", causal" : "", problem.window),
          .blocks = pieces * problem.kv_heads,
          .threads = tiles.warps * warp_size,
          .shared_bytes = tiles.shared_bytes(),
          .emit = emit};
}

// Finishes the output: merges each decoding token's pieces, and fills the rows that no sequence owns.
WarpKernel MergeKernel(const AttentionProblem& problem) {
  enum Argument { kUnfinished, kTokens, kPartials, kLogs, kOutput };
  const int64_t size = problem.query_heads * problem.head_size;
  const int64_t parts =
      std::clamp<int64_t>(kBusyThreads / kMergeThreads / problem.tokens, 1, CeilDivide(size, kMergeThreads));
  const auto merge = [=](WarpCode& code, Expr first, Expr count, Expr element) {
    LlvmValues sums = {code.Float(std::numeric_limits<float>::lowest()).value(), code.Float(0).value(),
                       code.Float(0).value()};
    code.flow().Loop(count.value(), 1, sums, [&](llvm::Value* number) {
      const Expr piece = first + code.Of(number), head = WarpCode::Quotient(element, problem.head_size);
      const Expr log = code.Load(
          kF32, code.Advance(code.dialect().Argument(kLogs), piece * problem.query_heads + head, 4));
      const Expr partial = code.Load(
          kF32, code.Advance(code.Advance(code.dialect().Argument(kPartials), piece, 4 * size), element, 4));
      const Expr largest = AtLeast(code.Of(sums[0]), log), scale = code.Exp(code.Of(sums[0]) - largest),
                 weight = code.Exp(log - largest);
      // A piece whose logits are all -infinity holds 0 / 0.
      const Expr share = Select(log == -std::numeric_limits<float>::infinity(), 0, weight * partial);
      sums = {largest.value(), MultiplyAdd(code.Of(sums[1]), scale, weight).value(),
              MultiplyAdd(code.Of(sums[2]), scale, share).value()};
    });
    return code.Of(sums[2]) / code.Of(sums[1]);
  };
  const auto emit = [=](WarpCode& code) {
    const Expr block = code.Of(code.dialect().BlockNumber()), token = WarpCode::Quotient(block, parts);
    const Expr first = Entry(code, kTokens, code.Integer(0), problem.tokens, token),
               count = Entry(code, kTokens, code.Integer(1), problem.tokens, token);
    llvm::Value* const row =
        code.Advance(code.dialect().Argument(kOutput), token, size * ByteWidth(problem.query_type));
    LlvmValues none;
    code.If(count != int{kTokenIsDone}, [&] {
      code.flow().Loop(code.Integer(size).value(), parts * kMergeThreads, none, [&](llvm::Value* start) {
        const Expr element =
            code.Of(start) + WarpCode::Remainder(block, parts) * kMergeThreads + code.thread();
        code.If(element < size, [&] {
          LlvmValues value = {
              Select(count == int{kTokenIsPadding}, code.Float(0), std::numeric_limits<float>::quiet_NaN())
                  .value()};
          code.flow().If((count > 0).value(), value,
                         [&] { value[0] = merge(code, first, count, element).value(); });
          code.Store(problem.query_type, code.Advance(row, element, ByteWidth(problem.query_type)),
                     code.Of(value[0]));
        });
      });
    });
  };
  return {.text = "merge of paged decode",
          .blocks = problem.tokens * parts,
          .threads = kMergeThreads,
          .emit = emit};
}

// No sequence that has rows can be sound.
Values ExpandWithoutKeys(Builder& builder, const Instruction& call, const AttentionProblem& problem) {
  const Value is_sound =
      builder.Broadcast(BatchHasNoRows(builder, problem, call.operands), call.shape().dimensions);
  Values results = {builder.Select(is_sound, builder.Splat(call.shape(), 0),
                                   builder.Splat(call.shape(), std::numeric_limits<double>::quiet_NaN()))};
  if (problem.updates_cache) results.push_back(call.operands[AttentionProblem::kPages]);
  return results;
}

Values Expand(Builder& builder, const Instruction& call, const AttentionProblem& problem,
              WarpKernels& kernels) {
  if (problem.tokens == 0 || problem.sequences == 0 || problem.pages == 0 ||
      problem.pages_per_sequence == 0) {
    return ExpandWithoutKeys(builder, call, problem);
  }
  const Architecture& architecture = kernels.architecture();
  const AttentionTiles prefill = TilesOf(
      problem, std::min(problem.queries_per_block, problem.tokens) * problem.group_size(),
      std::min(problem.pages_per_block, problem.pages_per_sequence) * problem.page_size, architecture);
  const AttentionTiles decode = TilesOf(problem, problem.group_size(), kDecodeKeys, architecture);
  const PagedPlan plan = PlanBatch(builder, problem, call.operands, prefill.rows(), decode.rows());
  const auto attend = [&](const AttentionTiles& tiles, Value pieces, Shapes results) {
    WarpKernel kernel =
        PieceKernel(problem, tiles, pieces.dimensions()[1], &tiles == &decode, architecture.warp_size);
    return kernels.Call(builder, std::move(kernel),
                        {call.operands[AttentionProblem::kQueries], plan.cache,
                         call.operands[AttentionProblem::kPageTable], pieces},
                        std::move(results));
  };
  const int64_t partial_rows = plan.decode_pieces.dimensions()[1] * problem.query_heads;
  const Value unfinished = attend(prefill, plan.prefill_pieces, {call.shape()})[0];
  const Values partials =
      attend(decode, plan.decode_pieces, {{kF32, {partial_rows, problem.head_size}}, {kF32, {partial_rows}}});
  Values results = kernels.Call(builder, MergeKernel(problem),
                                {unfinished, plan.tokens, partials[0], partials[1]}, {call.shape()},
                                /*updates_first_operand=*/true);
  if (problem.updates_cache) results.push_back(plan.cache);
  return results;
}

const bool kRegistered = [] {
  for (const std::string_view platform : {"cuda", "rocm", "emulator"}) {
    CHECK_OK(
        RegisterCustomKernel(kAttentionTarget, platform, AttentionKernel({64, 64, {32, 64}, {32, 64, 128}})));
  }
  return true;
}();

}  // namespace

absl::Status ExpandPagedAttention(Module& module, WarpKernels& kernels) {
  absl::Status status;
  Rewrite(module, [&](Builder& builder, Instruction& call) -> std::optional<Values> {
    if (call.opcode != Opcode::kCustomCall || call.get<CustomCall>().target != kAttentionTarget) {
      return std::nullopt;
    }
    const absl::StatusOr<AttentionProblem> problem = AttentionProblem::Of(KernelCallOf(call));
    status.Update(problem.status());
    return problem.ok() ? std::optional(Expand(builder, call, *problem, kernels)) : std::nullopt;
  });
  return status;
}

}  // namespace kiln::gpu
