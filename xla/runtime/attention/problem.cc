#include "xla/runtime/attention/problem.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "xla/base/arithmetic.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

using enum AttentionProblem::Operand;
using enum ElementType;

constexpr std::string_view kPagesPerBlock = "num_kv_pages_per_block";
constexpr std::string_view kQueriesPerBlock = "num_queries_per_block";
constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Beside an unmasked logit of any plausible size, one that is lower by this much has no weight.
constexpr double kExcludingMaskValue = -1e9;

bool IsQueryType(ElementType type) { return type == kF32 || type == kBF16 || type == kF16; }
bool IsCacheType(ElementType type) {
  return IsQueryType(type) || (IsFloat(type) && BitWidth(type) == 8 && FormatOf(type).has_sign);
}

absl::Status Expect(std::string_view name, const Shape& shape, const Shape& expected) {
  KILN_REQUIRE(shape == expected, name, " must be ", expected, ", not ", shape);
  return absl::OkStatus();
}

absl::Status ReadShapes(const KernelCall& call, AttentionProblem& problem) {
  const std::vector<Shape>& operands = call.operands;
  problem.updates_cache = operands.size() == kNewValues + 1;
  KILN_REQUIRE(problem.updates_cache || operands.size() == kSequenceCount + 1,
               "it takes 6 operands, or 8 to update the cache, not ", operands.size());
  const Shape &q = operands[kQueries], &cache = operands[kPages], &table = operands[kPageTable];
  KILN_REQUIRE(q.rank() == 3, "q must be [tokens, query heads, head size], not ", q);
  KILN_REQUIRE(cache.rank() == 4, "kv_pages must be [pages, page size, 2 * KV heads, head size], not ",
               cache);
  KILN_REQUIRE(table.rank() == 2 && table.type == kS32,
               "page_indices must be s32[sequences, pages per sequence], not ", table);
  KILN_REQUIRE(IsQueryType(q.type), "q must be f32, bf16 or f16, not ", q.type);
  KILN_REQUIRE(IsCacheType(cache.type), "kv_pages must be f32, bf16, f16 or a signed fp8 type, not ",
               cache.type);
  problem.query_type = q.type;
  problem.cache_type = cache.type;
  problem.tokens = q.dimensions[0];
  problem.query_heads = q.dimensions[1];
  problem.head_size = q.dimensions[2];
  problem.pages = cache.dimensions[0];
  problem.page_size = cache.dimensions[1];
  problem.kv_heads = cache.dimensions[2] / 2;
  problem.sequences = table.dimensions[0];
  problem.pages_per_sequence = table.dimensions[1];

  KILN_REQUIRE(cache.dimensions[3] == problem.head_size, "q has heads of size ", problem.head_size,
               ", and kv_pages of size ", cache.dimensions[3]);
  KILN_REQUIRE(problem.head_size > 0 && problem.head_size <= AttentionProblem::kMaxHeadSize,
               "the head size must be from 1 to ", AttentionProblem::kMaxHeadSize, ", not ",
               problem.head_size);
  KILN_REQUIRE(problem.kv_heads > 0 && cache.dimensions[2] % 2 == 0,
               "kv_pages must have a positive, even number of heads (K and V in turn), not ",
               cache.dimensions[2]);
  KILN_REQUIRE(problem.query_heads > 0 && problem.query_heads % problem.kv_heads == 0, "the ",
               problem.query_heads, " query heads must be a positive multiple of the ", problem.kv_heads,
               " KV heads");
  KILN_REQUIRE(problem.page_size > 0, "the page size must be positive");
  KILN_REQUIRE(problem.tokens <= kMaxIndex && problem.pages_per_sequence <= kMaxIndex / problem.page_size,
               "the tokens, and the keys of a sequence, must number less than 2^31");
  KILN_RETURN_IF_ERROR(Expect("kv_lens", operands[kLengths], {kS32, {problem.sequences}}));
  KILN_RETURN_IF_ERROR(Expect("cu_q_lens", operands[kQueryStarts], {kS32, {problem.sequences + 1}}));
  KILN_RETURN_IF_ERROR(Expect("num_seqs", operands[kSequenceCount], {kS32, {1}}));

  std::vector<Shape> results = {q};
  if (problem.updates_cache) {
    const Shape rows{cache.type, {problem.tokens, problem.kv_heads, problem.head_size}};
    KILN_RETURN_IF_ERROR(Expect("k", operands[kNewKeys], rows));
    KILN_RETURN_IF_ERROR(Expect("v", operands[kNewValues], rows));
    results.push_back(cache);
  }
  KILN_REQUIRE(call.results == results, "its results must be shaped as q",
               problem.updates_cache ? " and kv_pages" : "");
  return absl::OkStatus();
}

absl::StatusOr<float> FiniteNumber(const KernelCall& call, std::string_view name, double fallback) {
  KILN_ASSIGN_OR_RETURN(const double value, call.Number(name, fallback));
  KILN_REQUIRE(std::abs(value) <= std::numeric_limits<float>::max(), name, " must be finite, not ", value);
  return static_cast<float>(value);
}

// 0 if absent.
absl::StatusOr<int64_t> PositiveInteger(const KernelCall& call, std::string_view name) {
  KILN_ASSIGN_OR_RETURN(const int64_t value, call.Integer(name, 0));
  KILN_REQUIRE(value > 0 || call.Find(name) == nullptr, name, " must be positive, not ", value);
  return std::min(value, kMaxIndex);
}

absl::Status ReadAttributes(const KernelCall& call, AttentionProblem& problem) {
  KILN_ASSIGN_OR_RETURN(const float sm_scale, FiniteNumber(call, "sm_scale", 1));
  KILN_ASSIGN_OR_RETURN(const float k_scale, FiniteNumber(call, "k_scale", 1));
  problem.logit_scale = sm_scale * k_scale;
  KILN_ASSIGN_OR_RETURN(problem.output_scale, FiniteNumber(call, "v_scale", 1));
  KILN_ASSIGN_OR_RETURN(problem.soft_cap, FiniteNumber(call, "soft_cap", 0));
  KILN_REQUIRE(problem.soft_cap != 0 || call.Find("soft_cap") == nullptr, "soft_cap must not be 0");
  KILN_ASSIGN_OR_RETURN(problem.is_causal, call.Integer("causal", 1));
  KILN_ASSIGN_OR_RETURN(problem.window, PositiveInteger(call, "sliding_window"));
  KILN_ASSIGN_OR_RETURN(const double mask_value, call.Number("mask_value", kExcludingMaskValue));
  problem.mask_value = -kInfinity;
  if (!(mask_value <= kExcludingMaskValue)) {
    KILN_ASSIGN_OR_RETURN(problem.mask_value, FiniteNumber(call, "mask_value", 0));
  }
  KILN_RETURN_IF_ERROR(PositiveInteger(call, "vmem_limit_bytes").status());  // A TPU's concern.
  KILN_ASSIGN_OR_RETURN(problem.queries_per_block, PositiveInteger(call, kQueriesPerBlock));
  KILN_ASSIGN_OR_RETURN(problem.pages_per_block, PositiveInteger(call, kPagesPerBlock));
  KILN_REQUIRE(problem.pages_per_block <= std::max<int64_t>(problem.pages_per_sequence, 1), kPagesPerBlock,
               " must be at most the ", problem.pages_per_sequence, " pages of a sequence, not ",
               problem.pages_per_block);
  return absl::OkStatus();
}

// Sizes are counted in `unit`s, of which there are at most `limit`.
Tunable BlockTunable(std::string_view name, int64_t default_size, const std::vector<int64_t>& sizes,
                     int64_t unit, int64_t limit) {
  const auto count = [&](int64_t size) { return std::max<int64_t>(std::min(size / unit, limit), 1); };
  Tunable tunable{std::string(name), count(default_size)};
  for (const int64_t size : sizes) {
    if (!Contains(tunable.candidates, count(size))) tunable.candidates.push_back(count(size));
  }
  return tunable;
}

// Capacities are rounded up to powers of two, so that one row of the table serves similar programs.
std::string TuningText(const AttentionProblem& problem) {
  const auto rounded = [](int64_t size) { return std::bit_ceil(static_cast<uint64_t>(size)); };
  return absl::StrCat(
      "q=", problem.query_type, " kv=", problem.cache_type, " heads=", problem.query_heads, "/",
      problem.kv_heads, "x", problem.head_size, " page=", problem.page_size,
      " tokens=", rounded(problem.tokens),
      " length=", rounded(problem.pages_per_sequence * problem.page_size),
      problem.window != 0 ? absl::StrCat(" window=", rounded(problem.window)) : "",
      problem.pages_per_block != 0 ? absl::StrCat(" block_pages=", problem.pages_per_block) : "",
      problem.queries_per_block != 0 ? absl::StrCat(" block_queries=", problem.queries_per_block) : "");
}

// Every sequence decodes, but for the first, which takes the remaining tokens. Lengths fall from the capacity
// to an eighth of it, and pages are shuffled.
void FillSample(const KernelCall& call, std::vector<Literal>& operands) {
  const AttentionProblem problem = *AttentionProblem::Of(call);
  const int64_t capacity = std::min(problem.pages_per_sequence, problem.pages) * problem.page_size;
  const int64_t count = capacity == 0 ? 0 : std::min(problem.sequences, problem.tokens);
  std::vector<int64_t> order(problem.pages);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::minstd_rand());
  int64_t sequence = 0, row = 0;
  for (int64_t used = 0; sequence < count; ++sequence) {
    const int64_t length = std::max<int64_t>(capacity - capacity * 7 * sequence / (8 * count), 1);
    const int64_t pages = CeilDivide(length, problem.page_size);
    if (used + pages > problem.pages) break;
    for (int64_t page = 0; page < pages; ++page) {
      operands[kPageTable].SetInteger(sequence * problem.pages_per_sequence + page, order[used++]);
    }
    row += sequence == 0 ? std::min(problem.tokens - count + 1, length) : 1;
    operands[kLengths].SetInteger(sequence, length);
    operands[kQueryStarts].SetInteger(sequence + 1, row);
  }
  operands[kQueryStarts].SetInteger(0, 0);
  operands[kSequenceCount].SetInteger(0, sequence);
}

}  // namespace

absl::StatusOr<AttentionProblem> AttentionProblem::Of(const KernelCall& call) {
  AttentionProblem problem{};
  KILN_RETURN_IF_ERROR(ReadShapes(call, problem));
  KILN_RETURN_IF_ERROR(ReadAttributes(call, problem));
  return problem;
}

CustomKernel AttentionKernel(AttentionBlocks blocks) {
  auto check = [blocks = std::move(blocks)](const KernelCall& call, Device*) -> absl::StatusOr<KernelTraits> {
    KILN_ASSIGN_OR_RETURN(const AttentionProblem problem, AttentionProblem::Of(call));
    KernelTraits traits{.problem = TuningText(problem)};
    if (problem.updates_cache) traits.aliases = {{1, kPages}};
    traits.tunables = {BlockTunable(kPagesPerBlock, blocks.default_keys, blocks.candidate_keys,
                                    problem.page_size, problem.pages_per_sequence),
                       BlockTunable(kQueriesPerBlock, blocks.default_rows, blocks.candidate_rows,
                                    problem.group_size(), problem.tokens)};
    return traits;
  };
  return {.check = std::move(check), .fill_sample = FillSample};
}

}  // namespace kiln
