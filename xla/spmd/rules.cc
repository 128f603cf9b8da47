#include "xla/spmd/rules.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "xla/hlo/combiners.h"

namespace kiln::spmd {
namespace {

using enum Opcode;
using enum Factor::Kind;

constexpr int64_t kNone = -1;
// Each operand of a divided concatenation takes a pass over the result.
constexpr size_t kMostMovedPieces = 8;

class RuleBuilder {
 public:
  explicit RuleBuilder(const Instruction& instruction)
      : instruction_(instruction), operands_(instruction.operands) {
    for (const Value operand : operands_) rule_.arrays.emplace_back(operand.shape().rank());
    for (const Shape& shape : instruction.shapes) rule_.arrays.emplace_back(shape.rank());
  }

  FactorRule Build() && {
    Describe();
    for (const ArrayFactors& array : rule_.arrays) {
      for (const Factors& dimension : array) {
        for (const int factor : dimension) rule_.factors[factor].must_divide |= dimension.size() > 1;
      }
    }
    return std::move(rule_);
  }

 private:
  // `dimensions` has an entry for each operand and result.
  void Add(Factor factor, DimensionSpan dimensions) {
    for (size_t array = 0; array < dimensions.size(); ++array) {
      if (dimensions[array] != kNone) {
        rule_.arrays[array][dimensions[array]].push_back(static_cast<int>(rule_.factors.size()));
      }
    }
    rule_.factors.push_back(factor);
  }

  // The same dimension of every array that has it.
  void Share(int64_t dimension, Factor::Kind kind, bool must_divide = false) {
    Dimensions dimensions;
    for (const ArrayFactors& array : rule_.arrays) {
      dimensions.push_back(dimension < std::ssize(array) ? dimension : kNone);
    }
    Add({kind, (operands_.empty() ? output() : input())[dimension], must_divide}, dimensions);
  }

  void ShareFirst(int64_t count) {
    for (int64_t dimension = 0; dimension < count; ++dimension) Share(dimension, kParallel);
  }

  // Every dimension is parallel, except those that `is_special` picks. They have `kind`, or else no factor.
  void ShareExcept(std::optional<Factor::Kind> kind, const auto& is_special) {
    for (int64_t dimension = 0; dimension < std::ssize(input()); ++dimension) {
      if (!is_special(dimension)) {
        Share(dimension, kParallel);
      } else if (kind) {
        Share(dimension, *kind);
      }
    }
  }
  void ShareExceptAlong(DimensionSpan special, std::optional<Factor::Kind> kind) {
    ShareExcept(kind, [&](int64_t dimension) { return Contains(special, dimension); });
  }

  const Dimensions& input(int operand = 0) const { return operands_[operand].dimensions(); }
  const Dimensions& output() const { return instruction_.shape().dimensions; }

  // Whether partial results can be combined without changing the outcome beyond rounding.
  Factor::Kind ReducedIfPossible() const {
    const std::optional<Opcode> combiner = CombinerOf(instruction_);
    if (!combiner) return instruction_.opcode == kReduce ? kReduced : kWhole;
    return IdentityOf(*combiner, instruction_.shape().type) ? kReduced : kWhole;
  }

  void Describe() {
    switch (instruction_.opcode) {
      case kIota: return ShareFirst(std::ssize(output()));
      case kBroadcast: return Broadcast();
      case kReshape: return Reshape();
      case kTranspose:
        for (int64_t i = 0; const int64_t source : instruction_.get<Axes>().values) {
          Add({kParallel, input()[source]}, {source, i++});
        }
        return;
      case kReverse: return ShareExceptAlong(instruction_.get<Axes>().values, kMoved);
      case kSlice: return ShareExcept(kMoved, [&](int64_t i) { return input()[i] != output()[i]; });
      case kConcatenate:
        return ShareExceptAlong({instruction_.get<Axis>().value},
                                operands_.size() <= kMostMovedPieces ? kMoved : kWhole);
      case kPad: {
        const auto& padding = instruction_.get<Padding>();
        return ShareExcept(
            kMoved, [&](int64_t i) { return padding.low[i] || padding.high[i] || padding.interior[i]; });
      }
      case kDynamicSlice:
      case kDynamicUpdateSlice: return DynamicWindow();
      case kGather:
      case kScatter: return GatherOrScatter();
      case kReduce: return Reduce();
      case kReduceWindow:
      case kSelectAndScatter:
        return ShareExcept(instruction_.opcode == kReduceWindow ? kMoved : kWhole, [&](int64_t i) {
          return instruction_.get<Window>().dimensions[i] != WindowDimension();
        });
      case kDot: return Dot();
      case kConvolution: return Convolve();
      case kScan: return ShareExceptAlong({instruction_.get<ScanOrder>().dimension}, kWhole);
      case kSort: {
        const int64_t dimension = instruction_.get<SortOrder>().dimension;
        if (input()[dimension] != Product(input())) ShareExceptAlong({dimension}, kWhole);
        return;
      }
      case kTopK: return ShareFirst(std::ssize(input()) - 1);
      case kFft: return Transform();
      case kCholesky: return ShareExceptAlong(Sequence(2, std::ssize(input()) - 2), kWhole);
      case kTriangularSolve: return Solve();
      case kAllReduce:
      case kCollectivePermute:
      case kCollectiveBroadcast:
        if (operands_.size() == 1) ShareFirst(std::ssize(input()));
        return;
      case kAllGather:
      case kReduceScatter:
      case kAllToAll:
        if (operands_.size() == 1) ShareExceptAlong({instruction_.get<Collective>().dimension}, std::nullopt);
        return;
      case kCustomCall:
        if (rule_.arrays.empty()) return;
        for (int64_t i = 0; i < instruction_.get<CustomCall>().batch_rank; ++i) {
          Share(i, kParallel, /*must_divide=*/true);
        }
        return;
      default:
        if (IsElementwise(instruction_.opcode)) {
          ShareFirst(std::min(std::ssize(input()), std::ssize(output())));
        }
    }
  }

  void Broadcast() {
    const Dimensions& places = instruction_.get<Axes>().values;
    for (int64_t i = 0; i < std::ssize(output()); ++i) {
      const int64_t source = std::ranges::find(places, i) - places.begin();
      const bool is_new = source == std::ssize(places) || input()[source] != output()[i];
      Add({kParallel, output()[i]}, {is_new ? kNone : source, i});
    }
  }

  // Where both shapes have passed over equally many elements, the next dimensions share their common divisor.
  void Reshape() {
    if (Product(input()) == 0) return;
    Dimensions rest[] = {input(), output()};
    int64_t next[] = {0, 0}, passed[] = {1, 1};
    const auto take = [&](int side, int64_t size) {
      rest[side][next[side]] /= size;
      passed[side] *= size;
      return next[side];
    };
    while (std::min(passed[0], passed[1]) < Product(input())) {
      for (const int side : {0, 1}) {
        while (next[side] < std::ssize(rest[side]) && rest[side][next[side]] == 1) ++next[side];
      }
      const int64_t common = passed[0] == passed[1] ? std::gcd(rest[0][next[0]], rest[1][next[1]]) : 1;
      if (common > 1) {
        Add({kParallel, common}, {take(0, common), take(1, common)});
        continue;
      }
      const int side = passed[0] <= passed[1] ? 0 : 1;
      const int64_t size = rest[side][next[side]];
      Dimensions dimensions = {kNone, kNone};
      dimensions[side] = take(side, size);
      Add({kWhole, size}, dimensions);
    }
  }

  void DynamicWindow() {
    const bool updates = instruction_.opcode == kDynamicUpdateSlice;
    for (int64_t i = 0; i < std::ssize(input()); ++i) {
      if (input()[i] == (updates ? input(1) : output())[i]) {
        Share(i, kParallel);
        continue;
      }
      Dimensions dimensions(rule_.arrays.size(), kNone);
      dimensions.front() = i;
      if (updates) dimensions.back() = i;
      Add({updates ? kParallel : ReducedIfPossible(), input()[i]}, dimensions);
    }
  }

  void GatherOrScatter() {
    const auto& indexing = instruction_.get<Indexing>();
    const bool gathers = instruction_.opcode == kGather;
    const size_t count = instruction_.shapes.size();
    const Dimensions& windows = gathers ? output() : operands_.back().dimensions();
    const auto add = [&](Factor factor, int64_t operand, int64_t indices, int64_t window) {
      Dimensions dimensions =
          Joined(Joined(Dimensions(count, operand), {indices}), Dimensions(count, window));
      Add(factor, gathers ? dimensions : Joined(dimensions, Dimensions(count, operand)));
    };
    const Dimensions batch = Complement(std::ssize(windows), indexing.window_dimensions);
    for (int64_t i = 0; i < std::ssize(batch); ++i) {
      const int64_t indices = i + (i >= indexing.index_vector_dimension);
      const Dimensions& paired = indexing.index_batch_dimensions;
      const size_t pair = std::ranges::find(paired, indices) - paired.begin();
      const int64_t operand = pair < paired.size() ? indexing.operand_batch_dimensions[pair] : kNone;
      add({gathers || operand != kNone ? kParallel : ReducedIfPossible(), windows[batch[i]]}, operand,
          indices, batch[i]);
    }
    for (int64_t i = 0, next_window = 0; i < std::ssize(input()); ++i) {
      if (Contains(indexing.operand_batch_dimensions, i)) continue;
      const int64_t window =
          Contains(indexing.collapsed_dimensions, i) ? kNone : indexing.window_dimensions[next_window++];
      const int64_t size = input()[i], extent = window == kNone ? 1 : windows[window];
      const bool is_indexed = Contains(indexing.start_dimensions, i);
      if (window != kNone && extent == size && (gathers || !is_indexed)) {
        add({kParallel, size}, i, kNone, window);
      } else {
        // Each part serves the indices that fall within it.
        add({!is_indexed || extent != 1 ? kWhole
             : gathers                  ? ReducedIfPossible()
                                        : kParallel,
             size},
            i, kNone, kNone);
      }
    }
  }

  void Reduce() {
    const size_t count = instruction_.shapes.size();
    // A combiner of the user's may not commute, so each part must be one stretch of the elements in their
    // order.
    bool may_divide = true;
    for (int64_t i = 0, kept = 0; i < std::ssize(input()); ++i) {
      const bool is_reduced = Contains(instruction_.get<Axes>().values, i);
      const Factor::Kind kind = !is_reduced ? kParallel : may_divide ? ReducedIfPossible() : kWhole;
      if (is_reduced && input()[i] > 1 && !CombinerOf(instruction_)) may_divide = false;
      const Dimensions operands = Joined(Dimensions(count, i), Dimensions(count, kNone));
      Add({kind, input()[i]}, Joined(operands, Dimensions(count, is_reduced ? kNone : kept++)));
    }
  }

  void Dot() {
    const auto& dot = instruction_.get<DotDimensions>();
    int64_t next = 0;
    for (size_t i = 0; i < dot.lhs_batch.size(); ++i) {
      Add({kParallel, input()[dot.lhs_batch[i]]}, {dot.lhs_batch[i], dot.rhs_batch[i], next++});
    }
    for (const int64_t i : Complement(std::ssize(input(0)), Joined(dot.lhs_batch, dot.lhs_contracting))) {
      Add({kParallel, input(0)[i]}, {i, kNone, next++});
    }
    for (const int64_t i : Complement(std::ssize(input(1)), Joined(dot.rhs_batch, dot.rhs_contracting))) {
      Add({kParallel, input(1)[i]}, {kNone, i, next++});
    }
    for (size_t i = 0; i < dot.lhs_contracting.size(); ++i) {
      Add({ReducedIfPossible(), input()[dot.lhs_contracting[i]]},
          {dot.lhs_contracting[i], dot.rhs_contracting[i], kNone});
    }
  }

  void Convolve() {
    const auto& convolution = instruction_.get<Convolution>();
    const Dimensions &in = convolution.input_layout, &kernel = convolution.kernel_layout,
                     &out = convolution.output_layout;
    if (convolution.batch_groups > 1) Add({kParallel, convolution.batch_groups}, {in[0], kernel[0], out[1]});
    if (convolution.feature_groups > 1) {
      Add({kParallel, convolution.feature_groups}, {in[1], kernel[0], out[1]});
    }
    Add({kParallel, output()[out[0]]}, {in[0], kNone, out[0]});
    Add({ReducedIfPossible(), input(1)[kernel[1]]}, {in[1], kernel[1], kNone});
    Add({kParallel, output()[out[1]] / convolution.batch_groups / convolution.feature_groups},
        {kNone, kernel[0], out[1]});
    for (size_t i = 2; i < in.size(); ++i) {
      const WindowDimension& window = convolution.window.dimensions[i - 2];
      // The gradient of a kernel has a window as large as the image, and few places for it.
      if (window.size > output()[out[i]] && !window.reversed) {
        Add({ReducedIfPossible(), window.size, /*must_divide=*/true}, {in[i], kernel[i], kNone});
      } else {
        Add({window == WindowDimension() ? kParallel : kMoved, input()[in[i]]}, {in[i], kNone, out[i]});
      }
    }
  }

  void Transform() {
    const Dimensions axes = instruction_.get<Fft>().AxesIn(std::ssize(input()));
    for (int64_t i = 0; i < std::ssize(input()); ++i) {
      if (input()[i] == output()[i]) Share(i, Contains(axes, i) ? kWhole : kParallel);
    }
  }

  void Solve() {
    const int64_t rows = std::ssize(input()) - 2;
    ShareFirst(rows);
    for (const int64_t i : {rows, rows + 1}) {
      const bool is_solved = (i == rows) == instruction_.get<Triangle>().left_side;
      Add({is_solved ? kWhole : kParallel, output()[i]}, {kNone, i, i});
    }
  }

  const Instruction& instruction_;
  const Values& operands_;
  FactorRule rule_;
};

}  // namespace

FactorRule RuleOf(const Instruction& instruction) { return RuleBuilder(instruction).Build(); }

FactorRule IdentityRule(const Shape& shape, size_t array_count) {
  FactorRule rule;
  ArrayFactors array;
  for (const int64_t size : shape.dimensions) {
    array.push_back({static_cast<int>(rule.factors.size())});
    rule.factors.push_back({kParallel, size});
  }
  rule.arrays.assign(array_count, array);
  return rule;
}

std::optional<Opcode> CombinerOf(const Instruction& instruction) {
  return instruction.regions.empty() ? kAdd : BinaryOpcodeOf(*instruction.regions.front());
}

Linearity LinearityOf(const Instruction& instruction) {
  switch (instruction.opcode) {
    case kDot:
      // Integer terms may wrap around, which cancels only in their own type.
      if (!std::ranges::all_of(instruction.operands, [&](Value operand) {
            return IsFloat(operand.type()) ? IsFloat(instruction.shape().type)
                                           : operand.type() == instruction.shape().type;
          })) {
        return {};
      }
      [[fallthrough]];
    case kMultiply: return {2, /*is_product=*/true};
    case kAdd:
    case kSubtract:
    case kDynamicUpdateSlice: return {2};
    case kConcatenate: return {instruction.operands.size()};
    case kNegate:
    case kBroadcast:
    case kReshape:
    case kTranspose:
    case kReverse:
    case kSlice:
    case kDynamicSlice: return {1};
    case kConvert: return {IsFloat(instruction.operands[0].type()) && IsFloat(instruction.shape().type)};
    case kReduce: return {CombinerOf(instruction) == kAdd && IdentityOf(kAdd, instruction.shape().type)};
    default: return {};
  }
}

}  // namespace kiln::spmd
