#include "xla/backends/gpu/attention/paged_plan.h"

#include <algorithm>
#include <concepts>

#include "xla/base/arithmetic.h"

namespace kiln::gpu {
namespace {

using enum ElementType;
using Direction = Comparison::Direction;

// Decoding is cut into about this many blocks, several for each that a GPU runs at once.
constexpr int64_t kDecodeBlocks = 2048;
constexpr int64_t kShortestPiece = 128;

// An array of s64 or pred, with operators. No sum of lengths can overflow it.
struct Term {
  Builder* builder;
  Value value;

  Term With(Value other) const { return {builder, other}; }
  Value Like(std::integral auto number) const { return builder->Splat(value.shape(), number); }
  Value Like(const Term& other) const {
    return builder->Broadcast(other.value, value.dimensions(), Sequence(other.value.shape().rank()));
  }
  Term Apply(Opcode opcode, const auto& other) const {
    return With(builder->Binary(opcode, value, Like(other)));
  }
  Term Compare(Direction direction, const auto& other) const {
    return With(builder->Compare(direction, value, Like(other)));
  }

  Term operator+(const auto& other) const { return Apply(Opcode::kAdd, other); }
  Term operator-(const auto& other) const { return Apply(Opcode::kSubtract, other); }
  Term operator*(const auto& other) const { return Apply(Opcode::kMultiply, other); }
  Term operator/(const auto& other) const { return Apply(Opcode::kDivide, other); }
  Term operator%(const auto& other) const { return Apply(Opcode::kRemainder, other); }
  Term operator&(const Term& other) const { return Apply(Opcode::kAnd, other); }
  Term operator|(const Term& other) const { return Apply(Opcode::kOr, other); }
  Term operator!() const { return With(builder->Unary(Opcode::kNot, value)); }
  Term operator<(const auto& other) const { return Compare(Direction::kLt, other); }
  Term operator<=(const auto& other) const { return Compare(Direction::kLe, other); }
  Term operator>=(const auto& other) const { return Compare(Direction::kGe, other); }
  Term Equals(const auto& other) const { return Compare(Direction::kEq, other); }
  Term AtLeast(const auto& other) const { return Apply(Opcode::kMaximum, other); }
  Term AtMost(const auto& other) const { return Apply(Opcode::kMinimum, other); }
  Term Pieces(const auto& size) const { return (*this + size - 1) / size; }
  Term Where(const Term& condition, const auto& otherwise) const {
    return With(builder->Select(condition.value, value, Like(otherwise)));
  }

  Term Reduce(Opcode combiner, double initial) const {
    return With(builder->Reduce(combiner, value, builder->Splat({value.type(), {}}, initial),
                                {value.shape().rank() - 1}));
  }
  Term Running(Opcode combiner) const {
    return With(builder
                    ->Infer(Opcode::kScan, {value, builder->Splat({kS64, {}}, 0)}, ScanOrder{},
                            {BinaryRegion(combiner, kS64)})
                    ->result());
  }
  // As each of `count` rows.
  Term Repeated(int64_t count) const {
    return With(builder->Broadcast(value, {count, value.dimensions()[0]}, {1}));
  }
  // Of a vector. Positions are clamped.
  Term operator[](const Term& positions) const {
    const Indexing indexing{.collapsed_dimensions = {0},
                            .start_dimensions = {0},
                            .index_vector_dimension = 1,
                            .slice_sizes = {1}};
    return With(builder->Infer(Opcode::kGather, {value, positions.value}, indexing)->result());
  }
};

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
    const Term decodes = runs_ & query_counts_.Equals(problem_.group_size() <= decode_rows ? 1 : 0);
    const Term tokens = Iota(problem_.tokens);
    const Term owns = runs_.Repeated(problem_.tokens) & (starts_.Repeated(problem_.tokens) <= tokens) &
                      !(ends_.Repeated(problem_.tokens) <= tokens);
    const Term owners =
        Iota(problem_.sequences).Repeated(problem_.tokens).Where(owns, -1).Reduce(Opcode::kMaximum, -1);

    const int64_t wanted = std::clamp<int64_t>(kDecodeBlocks / problem_.kv_heads, 1,
                                               MostSequences() * CeilDivide(Capacity(), kShortestPiece));
    const Term keys = (lengths_ - first_keys_).Where(decodes, 0);
    const Term piece_keys =
        keys.Reduce(Opcode::kAdd, 0).Pieces(wanted * kShortestPiece).AtLeast(1) * kShortestPiece;
    const Term decode_counts = keys.Pieces(piece_keys),
               decode_starts = decode_counts.Running(Opcode::kAdd) - decode_counts;
    const Term unowned = Constant(kTokenIsPadding).Where(all_sound_, int{kTokenIsInvalid});
    return {problem_.updates_cache ? UpdateCache(owners) : operands_[AttentionProblem::kPages],
            PrefillPieces(runs_ & !decodes, prefill_rows),
            DecodePieces(decode_counts, piece_keys, wanted + MostSequences()),
            Table({decode_starts[owners], decode_counts[owners].Where(owners >= 0, unowned)})};
  }

  Term HasNoRows() const {
    return problem_.sequences == 0 ? CountIsSound() : (!HasRows()).Reduce(Opcode::kAnd, 1) & CountIsSound();
  }

 private:
  // Which sequence each piece belongs to, and its number there.
  struct Assignment {
    Term sequence, number, exists;
  };

  Term Wide(Value value) const { return {&builder_, builder_.Convert(value, kS64)}; }
  Term Iota(int64_t count) const { return {&builder_, builder_.Iota({kS64, {count}}, 0)}; }
  Term Constant(int number) const { return {&builder_, builder_.Splat({kS64, {}}, number)}; }
  int64_t MostSequences() const { return std::min(problem_.sequences, problem_.tokens); }
  int64_t Capacity() const { return problem_.pages_per_sequence * problem_.page_size; }

  Term FirstKey(const Term& position) const {
    return problem_.window != 0 && problem_.skips_masked_keys()
               ? (position - (problem_.window - 1)).AtLeast(0)
               : position * 0;
  }

  Value Table(std::initializer_list<Term> fields) const {
    Values rows;
    for (const Term& field : fields) rows.push_back(builder_.Convert(field.Repeated(1).value, kS32));
    return builder_.Concatenate(rows, 0);
  }

  Term Count() const { return Wide(builder_.Reshape(operands_[AttentionProblem::kSequenceCount], {})); }
  Term CountIsSound() const { return (Count() >= 0) & (Count() <= problem_.sequences); }
  Term HasRows() const {
    return (Iota(problem_.sequences) < Count()) & CountIsSound() & !query_counts_.Equals(0);
  }

  // By the rules of runtime/attention/problem.h.
  void CheckBatch() {
    const Term has_rows = HasRows();
    const Term is_range = has_rows & (starts_ >= 0) & (starts_ <= ends_) & (ends_ <= problem_.tokens);
    const Term earlier_end = ends_.Where(is_range, 0)
                                 .Running(Opcode::kMaximum)[Iota(problem_.sequences) - 1]
                                 .Where(Iota(problem_.sequences) >= 1, 0);
    const Term page = Iota(problem_.pages_per_sequence).Repeated(problem_.sequences);
    const Term is_used = (page >= first_keys_ / problem_.page_size) & (page * problem_.page_size < lengths_);
    const Term pages_are_sound =
        (!is_used | ((table_ >= 0) & (table_ < problem_.pages))).Reduce(Opcode::kAnd, 1);
    runs_ = is_range & (starts_ >= earlier_end) & (query_counts_ <= lengths_) & (lengths_ <= Capacity()) &
            pages_are_sound;
    all_sound_ = (runs_ | !has_rows).Reduce(Opcode::kAnd, 1) & CountIsSound();
  }

  Value UpdateCache(const Term& owners) const {
    const Term positions = Iota(problem_.tokens) + shifts_[owners];
    const Term entries = table_.With(builder_.Reshape(table_.value, {table_.value.shape().element_count()}));
    // A scatter drops what is out of range.
    const Term pages =
        entries[owners * problem_.pages_per_sequence + positions / problem_.page_size].Where(owners >= 0, -1);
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

  Assignment Assign(const Term& counts, int64_t most_pieces) const {
    const Term pieces = Iota(most_pieces), ends = counts.Running(Opcode::kAdd);
    const Term sequence = Wide((ends.Repeated(most_pieces) <= pieces).value).Reduce(Opcode::kAdd, 0);
    return {sequence, pieces - (ends - counts)[sequence], sequence < problem_.sequences};
  }

  // A sequence's last rows see the most keys, so they start first.
  Value PrefillPieces(const Term& prefills, int64_t rows) const {
    const int64_t group = problem_.group_size();
    const Term counts = (query_counts_ * group).Pieces(rows).Where(prefills, 0);
    const auto [sequence, number, exists] = Assign(counts, problem_.tokens * group / rows + MostSequences());
    const Term first_row = starts_[sequence] * group + (counts[sequence] - 1 - number) * rows,
               shift = shifts_[sequence];
    const Term end_row = (first_row + rows).AtMost(ends_[sequence] * group);
    const Term end_key = problem_.is_causal && problem_.skips_masked_keys() ? end_row.Pieces(group) + shift
                                                                            : lengths_[sequence];
    return Table({sequence, first_row, (end_row - first_row).Where(exists, 0), shift,
                  FirstKey(first_row / group + shift), end_key});
  }

  Value DecodePieces(const Term& counts, const Term& piece_keys, int64_t most_pieces) const {
    const auto [sequence, number, exists] = Assign(counts, most_pieces);
    const Term first_key = first_keys_[sequence] + number * piece_keys;
    return Table({sequence, starts_[sequence] * problem_.group_size(),
                  Wide(exists.value) * problem_.group_size(), shifts_[sequence], first_key,
                  (first_key + piece_keys).AtMost(lengths_[sequence])});
  }

  Builder& builder_;
  const AttentionProblem& problem_;
  const ValueSpan operands_;
  // By sequence.
  const Term starts_, ends_, lengths_, table_, query_counts_, shifts_, first_keys_;
  Term runs_ = {};  // It is sound, and has rows.
  Term all_sound_ = {};
};

}  // namespace

PagedPlan PlanBatch(Builder& builder, const AttentionProblem& problem, ValueSpan operands,
                    int64_t prefill_rows, int64_t decode_rows) {
  return Planner(builder, problem, operands).Plan(prefill_rows, decode_rows);
}

Value BatchHasNoRows(Builder& builder, const AttentionProblem& problem, ValueSpan operands) {
  return Planner(builder, problem, operands).HasNoRows().value;
}

}  // namespace kiln::gpu
