#include "xla/backends/gpu/attention/fusion.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xla/backends/gpu/attention/dense.h"
#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/eliminate_dead_code.h"
#include "xla/passes/queries.h"

namespace kiln::gpu {
namespace {

using enum Opcode;
using Uses = absl::flat_hash_map<Value, int>;

constexpr int kLongestChain = 12;

// A value, and for each of its dimensions that of the scores which it runs along.
struct View {
  static constexpr int64_t kUnit = -1, kHead = -2;
  Value value;
  Dimensions labels;
};

bool IsNarrowOrSingle(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kBF16 || type == ElementType::kF16;
}

// The operand of an instruction that only rearranges or repeats it.
std::optional<View> Behind(const View& view) {
  const Instruction& instruction = *view.value.instruction;
  if (instruction.operands.size() != 1) return std::nullopt;
  View operand{instruction.operands[0]};
  const Dimensions& sizes = operand.value.dimensions();
  if (instruction.opcode == kTranspose) {
    operand.labels = Pick(view.labels, InversePermutation(instruction.get<Axes>().values));
  }
  if (instruction.opcode == kBroadcast) operand.labels = Pick(view.labels, instruction.get<Axes>().values);
  if (instruction.opcode == kReshape) {
    size_t next = 0;
    for (const int64_t size : sizes) {
      while (size != 1 && next < view.labels.size() && view.value.dimensions()[next] == 1) ++next;
      if (size != 1 && (next == view.labels.size() || view.value.dimensions()[next] != size)) {
        return std::nullopt;
      }
      operand.labels.push_back(size == 1 ? View::kUnit : view.labels[next++]);
    }
  } else if (instruction.opcode != kTranspose && instruction.opcode != kBroadcast) {
    return std::nullopt;
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    operand.labels[i] = sizes[i] == 1 ? View::kUnit : operand.labels[i];
  }
  return operand;
}

// The operands of a dot with one contracting dimension, to which they give `contracted`.
std::pair<View, View> OperandsOf(const View& dot, int64_t contracted) {
  const auto& dimensions = dot.value->get<DotDimensions>();
  size_t next = dimensions.lhs_batch.size();
  const auto operand = [&](Value value, const Dimensions& batch, const Dimensions& contracting) {
    View view{value, Dimensions(value.shape().rank(), contracted)};
    for (size_t i = 0; i < batch.size(); ++i) view.labels[batch[i]] = dot.labels[i];
    for (const int64_t free : Complement(value.shape().rank(), Joined(batch, contracting))) {
      view.labels[free] = dot.labels[next++];
    }
    return view;
  };
  View lhs = operand(dot.value->operands[0], dimensions.lhs_batch, dimensions.lhs_contracting);
  return {std::move(lhs), operand(dot.value->operands[1], dimensions.rhs_batch, dimensions.rhs_contracting)};
}

class Matcher {
 public:
  Matcher(const Uses& uses, const Options& options) : uses_(uses), options_(options) {}

  // `root` is the second product, or a transpose of it. The probabilities are its operand number `side`.
  std::optional<Value> Fuse(Builder& builder, Value root, int side, WarpKernels& kernels) {
    const Value dot = root->opcode == kTranspose ? root->operands[0] : root;
    if (!IsPlainDot(dot) || (dot != root && Count(dot) != 1)) return std::nullopt;
    // Each dimension of the result is one of the scores', but for the heads of V.
    View result{root, Sequence(root.shape().rank())};
    const auto operands = [&] {
      auto [lhs, rhs] = OperandsOf(dot == root ? result : *Behind(result), key_);
      return side == 0 ? std::pair(lhs, rhs) : std::pair(rhs, lhs);
    };
    key_ = root.shape().rank();
    for (int64_t& label : result.labels) label = root.dimensions()[label] == 1 ? View::kUnit : label;
    const Dimensions rows = operands().first.labels;
    for (int64_t& label : result.labels) {
      label = label == View::kUnit || Contains(rows, label) ? label : View::kHead;
    }
    const auto [probabilities, values] = operands();
    const std::optional<View> logits = MatchSoftmax(probabilities);
    if (std::ranges::count(result.labels, View::kHead) != 1 || !logits || !MatchChain(*logits, 0)) {
      return std::nullopt;
    }
    const ElementType type = queries_.value.type();
    const bool keeps_roundings = !options_.allow_excess_precision && (type != ElementType::kF32 || rounds_);
    if (keys_.value.type() != type || values.value.type() != type || keeps_roundings) return std::nullopt;

    attention_.extents = root.dimensions();
    attention_.extents[std::ranges::find(result.labels, View::kHead) - result.labels.begin()] = 1;
    attention_.extents.push_back(
        values.value.dimensions()[std::ranges::find(values.labels, key_) - values.labels.begin()]);
    attention_.queries = WithHeadsLast(builder, queries_);
    attention_.keys = WithHeadsLast(builder, keys_);
    attention_.values = WithHeadsLast(builder, values);
    attention_.result = root.shape();
    std::ranges::replace(result.labels, View::kHead, key_);
    attention_.result_strides = ArrayOf(result).strides;
    return BuildDenseAttention(builder, attention_, kernels);
  }

 private:
  int Count(Value value) const { return uses_.contains(value) ? uses_.at(value) : 0; }

  static bool IsPlainDot(Value value) {
    if (value->opcode != kDot || !IsNarrowOrSingle(value.type())) return false;
    const auto& dimensions = value->get<DotDimensions>();
    const bool needs_all_bits = dimensions.algorithm == DotAlgorithm::kOther ||
                                (dimensions.highest_precision && dimensions.algorithm != DotAlgorithm::kTf32);
    const auto may_round = [&](Value factor) {
      return IsNarrowOrSingle(factor.type()) && !(factor.type() == ElementType::kF32 && needs_all_bits);
    };
    return dimensions.lhs_contracting.size() == 1 &&
           value->operands[0].dimensions()[dimensions.lhs_contracting[0]] > 1 &&
           std::ranges::all_of(value->operands, may_round);
  }

  // Goes back through what changes no element but by rounding, as long as nothing else uses the values on the
  // way.
  View Source(View view, bool may_repeat) {
    while (Count(view.value) == 1) {
      const bool converts = view.value->opcode == kConvert && IsNarrowOrSingle(view.value.type()) &&
                            IsNarrowOrSingle(view.value->operands[0].type());
      std::optional<View> next = converts ? View{view.value->operands[0], view.labels} : Behind(view);
      if (!next ||
          (!may_repeat && next->value.shape().element_count() != view.value.shape().element_count())) {
        break;
      }
      rounds_ |= converts;
      view = *std::move(next);
    }
    return view;
  }

  // Whether `spread` repeats, for all keys, the reduction along them of `row`.
  bool IsReductionOf(const View& spread, Opcode combiner, double identity, const View& row) {
    View total = Source(spread, /*may_repeat=*/true);
    Value inner;
    if (pattern::Match(total.value, pattern::AnyOrder(combiner, pattern::Splat(identity), &inner)) &&
        Count(total.value) == 1) {
      total = Source({inner, total.labels}, /*may_repeat=*/true);
    }
    const Instruction& reduce = *total.value.instruction;
    if (reduce.opcode != kReduce || reduce.shapes.size() != 1 || Count(total.value) != 1) return false;
    const Dimensions& axes = reduce.get<Axes>().values;
    if (axes.size() != 1 || BinaryOpcodeOf(*reduce.regions[0]) != combiner ||
        !IsSplatOf(reduce.operands[1], identity))
      return false;
    total.labels.insert(total.labels.begin() + axes[0], key_);
    const View reduced = Source({reduce.operands[0], total.labels}, /*may_repeat=*/false);
    return reduced.value == row.value && reduced.labels == row.labels && Count(row.value) == 2;
  }

  // `view` is `whole` combined by `opcode` with its own reduction. Returns `whole`.
  std::optional<View> MatchNormalization(const View& view, Opcode opcode, Opcode combiner, double identity) {
    const View outer = Source(view, /*may_repeat=*/false);
    if (outer.value->opcode != opcode || Count(outer.value) != 1) return std::nullopt;
    const View whole = Source({outer.value->operands[0], outer.labels}, /*may_repeat=*/false);
    return IsReductionOf({outer.value->operands[1], outer.labels}, combiner, identity, whole)
               ? std::optional(whole)
               : std::nullopt;
  }

  std::optional<View> MatchSoftmax(const View& probabilities) {
    const std::optional<View> powers = MatchNormalization(probabilities, kDivide, kAdd, 0);
    if (!powers || powers->value->opcode != kExp) return std::nullopt;
    return MatchNormalization({powers->value->operands[0], powers->labels}, kSubtract, kMaximum,
                              -std::numeric_limits<double>::infinity());
  }

  // Follows `view`, whose uses are already accounted for, back to the first product.
  bool MatchChain(const View& view, int depth) {
    const Instruction& instruction = *view.value.instruction;
    if (IsPlainDot(view.value)) {
      std::tie(queries_, keys_) = OperandsOf(view, View::kHead);
      if (Contains(queries_.labels, key_)) std::swap(queries_, keys_);
      return !Contains(queries_.labels, key_);
    }
    const auto follow = [&](const std::optional<View>& operand) {
      return operand && Count(operand->value) == 1 && IsNarrowOrSingle(operand->value.type()) &&
             operand->value.shape().element_count() == view.value.shape().element_count() &&
             MatchChain(*operand, depth + 1);
    };
    if (depth == kLongestChain) return false;
    if (!IsElementwise(instruction.opcode)) return follow(Behind(view));
    const bool converts = instruction.opcode == kConvert;
    rounds_ |= converts;
    if (converts) return follow(View{instruction.operands[0], view.labels});
    if (!std::holds_alternative<std::monostate>(instruction.attributes) ||
        instruction.opcode == kBitcastConvert)
      return false;
    for (const Value operand : instruction.operands) {
      if (!follow(View{operand, view.labels})) continue;
      DenseAttention::Operation& operation = attention_.operations.emplace_back(instruction.opcode);
      for (const Value other : instruction.operands) {
        operation.operands.push_back(other == operand ? DenseAttention::Operation::Operand()
                                                      : OperandOf({other, view.labels}));
      }
      return true;
    }
    return false;
  }

  DenseAttention::Operation::Operand OperandOf(View view) {
    const std::optional<Literal> splat = SplatOf(view.value);
    if (splat && IsFloat(view.value.type())) return {.constant = static_cast<float>(splat->GetDouble(0))};
    while (std::optional<View> next = Behind(view)) view = *std::move(next);
    attention_.others.push_back(ArrayOf(view));
    return {.array = static_cast<int>(attention_.others.size()) - 1};
  }

  DenseAttention::Array ArrayOf(const View& view) const {
    DenseAttention::Array array{view.value, Dimensions(key_ + 1, 0)};
    const Dimensions strides = RowMajorStrides(view.value.dimensions());
    for (size_t i = 0; i < strides.size(); ++i) {
      if (view.labels[i] >= 0) array.strides[view.labels[i]] = strides[i];
    }
    return array;
  }

  DenseAttention::Array WithHeadsLast(Builder& builder, View view) const {
    for (std::optional<View> next; (next = Behind(view)) && Contains(next->labels, View::kHead);) {
      view = *std::move(next);
    }
    const Dimensions head = {std::ranges::find(view.labels, View::kHead) - view.labels.begin()};
    const Dimensions order = Joined(Complement(view.value.shape().rank(), head), head);
    return ArrayOf({builder.Transpose(view.value, order), Pick(view.labels, order)});
  }

  const Uses& uses_;
  const Options& options_;
  int64_t key_ = 0;  // The scores' last dimension.
  View queries_, keys_;
  bool rounds_ = false;
  DenseAttention attention_;
};

bool FuseIn(Computation& computation, const Options& options, WarpKernels& kernels) {
  if (CountUses(computation, kExp).empty()) return false;
  Uses uses;
  absl::flat_hash_map<Value, Opcode> users;
  for (const auto& instruction : computation.instructions) {
    for (const Value operand : instruction->operands) {
      ++uses[operand];
      users[operand] = instruction->opcode;
    }
  }
  for (const Value result : computation.results) ++uses[result];
  return Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != kDot && instruction.opcode != kTranspose) return std::nullopt;
    const Value root = instruction.result();
    // The kernel can write the result transposed.
    if (instruction.opcode == kDot && uses[root] == 1 && users[root] == kTranspose) return std::nullopt;
    for (const int side : {0, 1}) {
      if (const std::optional<Value> fused = Matcher(uses, options).Fuse(builder, root, side, kernels)) {
        return Values{*fused};
      }
    }
    return std::nullopt;
  });
}

}  // namespace

bool FuseAttention(Module& module, const Options& options, WarpKernels& kernels) {
  bool changed = false;
  ForEachComputation(*module.entry,
                     [&](Computation& computation) { changed |= FuseIn(computation, options, kernels); });
  // The passes after this one count uses.
  if (changed) EliminateDeadCode(module).IgnoreError();
  return changed;
}

}  // namespace kiln::gpu
