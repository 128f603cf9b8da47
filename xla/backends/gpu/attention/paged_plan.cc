#include "xla/backends/gpu/attention/paged_plan.h"

#include <algorithm>

#include "xla/base/arithmetic.h"
#include "xla/passes/tensor.h"

namespace kiln::gpu {
namespace {

using enum ElementType;

// Decoding is cut into about this many blocks, several for each that a GPU runs at once.
constexpr int64_t kDecodeBlocks = 2048;
constexpr int64_t kShortestPiece = 128;

// Everything here is s64, which no sum of lengths can overflow, or pred.
Tensor Pieces(const Tensor& total, const auto& size) { return (total + size - 1) / size; }
Tensor Row(const Tensor& vector) { return vector.Reshaped({1, vector.size(0)}); }
Tensor Column(const Tensor& vector) { return vector.Reshaped({vector.size(0), 1}); }

// Reduces the last dimension away.
Tensor Fold(Opcode combiner, const Tensor& array, double initial) {
  return Reduce(combiner, array, -1, initial).Reshaped({array.sizes().begin(), array.sizes().end() - 1});
}
Tensor All(const Tensor& truths) { return Fold(Opcode::kAnd, truths, 1); }

Tensor Running(Opcode combiner, const Tensor& vector) {
  return vector.With(vector.builder()
                         .Infer(Opcode::kScan, {vector.value(), vector.Like(0).value()}, ScanOrder{},
                                {BinaryRegion(combiner, kS64)})
                         ->result());
}

// Positions are clamped.
Tensor Take(const Tensor& vector, const Tensor& positions) {
  const Indexing indexing{
      .collapsed_dimensions = {0}, .start_dimensions = {0}, .index_vector_dimension = 1, .slice_sizes = {1}};
  return vector.With(
      vector.builder().Infer(Opcode::kGather, {vector.value(), positions.value()}, indexing)->result());
}

Value Table(Tensors fields) {
  for (Tensor& field : fields) field = Row(field).As(kS32);
  return Concatenate(fields, 0).value();
}

class Planner {
 public:
  Planner(Builder& builder, const AttentionProblem& problem, ValueSpan operands)
      : builder_(builder),
        problem_(problem),
        operands_(operands),
        starts_(Wide(builder.SliceAlong(operands[AttentionProblem::kQueryStarts], 0, 0, problem.sequences))),
        ends_(
            Wide(builder.SliceAlong(operands[AttentionProblem::kQueryStarts], 0, 1, problem.sequences + 1))),
        lengths_(Wide(operands[AttentionProblem::kLengths])),
        table_(Wide(operands[AttentionProblem::kPageTable])),
        query_counts_(ends_ - starts_),
        shifts_(lengths_ - ends_),
        first_keys_(FirstKey(starts_ + shifts_)) {}

  PagedPlan Plan(int64_t prefill_rows, int64_t decode_rows) {
    CheckBatch();
    const Tensor decodes = runs_ & Equal(query_counts_, problem_.group_size() <= decode_rows ? 1 : 0);
    const Tensor tokens = Column(Iota(problem_.tokens));
    const Tensor owns = Row(runs_) & (Row(starts_) <= tokens) & (Row(ends_) > tokens);
    const Tensor owners = Fold(Opcode::kMaximum, Where(owns, Row(Iota(problem_.sequences)), -1), -1);

    const int64_t wanted = std::clamp<int64_t>(kDecodeBlocks / problem_.kv_heads, 1,
                                               MostSequences() * CeilDivide(Capacity(), kShortestPiece));
    const Tensor keys = Where(decodes, lengths_ - first_keys_, 0);
    const Tensor piece_keys =
        Max(Pieces(Fold(Opcode::kAdd, keys, 0), wanted * kShortestPiece), 1) * kShortestPiece;
    const Tensor decode_counts = Pieces(keys, piece_keys);
    const Tensor decode_starts = Running(Opcode::kAdd, decode_counts) - decode_counts;
    const Tensor unowned = Where(all_sound_, keys.Like(int{kTokenIsPadding}), int{kTokenIsInvalid});
    return {problem_.updates_cache ? UpdateCache(owners) : operands_[AttentionProblem::kPages],
            PrefillPieces(runs_ & !decodes, prefill_rows),
            DecodePieces(decode_counts, piece_keys, wanted + MostSequences()),
            Table({Take(decode_starts, owners), Where(owners >= 0, Take(decode_counts, owners), unowned)})};
  }

  Tensor HasNoRows() const {
    return problem_.sequences == 0 ? CountIsSound() : All(!HasRows()) & CountIsSound();
  }

 private:
  // Which sequence each piece belongs to, and its number there.
  struct Assignment {
    Tensor sequence, number, exists;
  };

  Tensor Wide(Value value) const { return Tensor(builder_, value).As(kS64); }
  Tensor Iota(int64_t count) const { return {builder_, builder_.Iota({kS64, {count}}, 0)}; }
  int64_t MostSequences() const { return std::min(problem_.sequences, problem_.tokens); }
  int64_t Capacity() const { return problem_.pages_per_sequence * problem_.page_size; }

  Tensor FirstKey(const Tensor& position) const {
    return problem_.window != 0 && problem_.skips_masked_keys() ? Max(position - (problem_.window - 1), 0)
                                                                : position * 0;
  }

  Tensor Count() const { return Wide(operands_[AttentionProblem::kSequenceCount]).Reshaped({}); }
  Tensor CountIsSound() const { return (Count() >= 0) & (Count() <= problem_.sequences); }
  Tensor HasRows() const {
    return (Iota(problem_.sequences) < Count()) & CountIsSound() & !Equal(query_counts_, 0);
  }

  // By the rules of runtime/attention/problem.h.
  void CheckBatch() {
    const Tensor has_rows = HasRows();
    const Tensor is_range = has_rows & (starts_ >= 0) & (starts_ <= ends_) & (ends_ <= problem_.tokens);
    const Tensor earlier_end = Running(Opcode::kMaximum, Where(is_range, ends_, 0)).Padded(0, 1, -1);
    const Tensor page = Row(Iota(problem_.pages_per_sequence));
    const Tensor is_used =
        (page >= Column(first_keys_ / problem_.page_size)) & (page * problem_.page_size < Column(lengths_));
    const Tensor pages_are_sound = All(!is_used | ((table_ >= 0) & (table_ < problem_.pages)));
    runs_ = is_range & (starts_ >= earlier_end) & (query_counts_ <= lengths_) & (lengths_ <= Capacity()) &
            pages_are_sound;
    all_sound_ = All(runs_ | !has_rows) & CountIsSound();
  }

  Value UpdateCache(const Tensor& owners) const {
    const Tensor positions = Iota(problem_.tokens) + Take(shifts_, owners);
    const Tensor entry = owners * problem_.pages_per_sequence + positions / problem_.page_size;
    // A scatter drops what is out of range.
    const Tensor pages = Where(owners >= 0, Take(table_.Reshaped({Product(table_.sizes())}), entry), -1);
    Values halves;
    for (const int operand : {AttentionProblem::kNewKeys, AttentionProblem::kNewValues}) {
      halves.push_back(
          builder_.Reshape(operands_[operand], {problem_.tokens, problem_.kv_heads, 1, problem_.head_size}));
    }
    const Value rows = builder_.Reshape(builder_.Concatenate(halves, 2),
                                        {problem_.tokens, 2 * problem_.kv_heads, problem_.head_size});
    auto overwrite = std::make_shared<Computation>();
    Builder region(overwrite.get());
    region.Parameter({problem_.cache_type, {}});
    overwrite->results = {region.Parameter({problem_.cache_type, {}})};
    const Indexing indexing{
        .window_dimensions = {1, 2}, .collapsed_dimensions = {0, 1}, .start_dimensions = {0, 1}};
    return builder_
        .Infer(Opcode::kScatter,
               {operands_[AttentionProblem::kPages], Table({pages, positions % problem_.page_size}), rows},
               indexing, {overwrite})
        ->result();
  }

  Assignment Assign(const Tensor& counts, int64_t most_pieces) const {
    const Tensor pieces = Iota(most_pieces), ends = Running(Opcode::kAdd, counts);
    const Tensor sequence = Fold(Opcode::kAdd, (Row(ends) <= Column(pieces)).As(kS64), 0);
    return {sequence, pieces - Take(ends - counts, sequence), sequence < problem_.sequences};
  }

  // A sequence's last rows see the most keys, so they start first.
  Value PrefillPieces(const Tensor& prefills, int64_t rows) const {
    const int64_t group = problem_.group_size();
    const Tensor counts = Where(prefills, Pieces(query_counts_ * group, rows), 0);
    const auto [sequence, number, exists] = Assign(counts, problem_.tokens * group / rows + MostSequences());
    const Tensor first_row = Take(starts_, sequence) * group + (Take(counts, sequence) - 1 - number) * rows;
    const Tensor end_row = Min(first_row + rows, Take(ends_, sequence) * group),
                 shift = Take(shifts_, sequence);
    const Tensor end_key = problem_.is_causal && problem_.skips_masked_keys() ? Pieces(end_row, group) + shift
                                                                              : Take(lengths_, sequence);
    return Table({sequence, first_row, Where(exists, end_row - first_row, 0), shift,
                  FirstKey(first_row / group + shift), end_key});
  }

  Value DecodePieces(const Tensor& counts, const Tensor& piece_keys, int64_t most_pieces) const {
    const auto [sequence, number, exists] = Assign(counts, most_pieces);
    const Tensor first_key = Take(first_keys_, sequence) + number * piece_keys;
    return Table({sequence, Take(starts_, sequence) * problem_.group_size(),
                  exists.As(kS64) * problem_.group_size(), Take(shifts_, sequence), first_key,
                  Min(first_key + piece_keys, Take(lengths_, sequence))});
  }

  Builder& builder_;
  const AttentionProblem& problem_;
  const ValueSpan operands_;
  // By sequence.
  const Tensor starts_, ends_, lengths_, table_, query_counts_, shifts_, first_keys_;
  Tensor runs_;  // It is sound, and has rows.
  Tensor all_sound_;
};

}  // namespace

PagedPlan PlanBatch(Builder& builder, const AttentionProblem& problem, ValueSpan operands,
                    int64_t prefill_rows, int64_t decode_rows) {
  return Planner(builder, problem, operands).Plan(prefill_rows, decode_rows);
}

Value BatchHasNoRows(Builder& builder, const AttentionProblem& problem, ValueSpan operands) {
  return Planner(builder, problem, operands).HasNoRows().value();
}

}  // namespace kiln::gpu
