#include "xla/passes/sink_accumulated_products.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/loop_counter.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

// transpose(dot(lhs, rhs))
struct Factors {
  Value lhs, rhs;
  DotDimensions dimensions;
  Dimensions permutation;
  bool keeps_negative_zero = false;  // Which a dot does not, since it starts from +0.

  int64_t bytes() const { return lhs.shape().byte_size() + rhs.shape().byte_size(); }
};

std::optional<Factors> FactorsOf(Value term) {
  const int64_t rank = term.shape().rank();
  if (term->opcode == Opcode::kTranspose) {
    std::optional<Factors> factors =
        term->operands[0]->opcode == Opcode::kTranspose ? std::nullopt : FactorsOf(term->operands[0]);
    if (factors) factors->permutation = Pick(factors->permutation, term->get<Axes>().values);
    return factors;
  }
  if (term->opcode == Opcode::kDot && term->get<DotDimensions>().lhs_batch.empty()) {
    return Factors{term->operands[0], term->operands[1], term->get<DotDimensions>(), Sequence(rank)};
  }
  // An outer product.
  if (term->opcode != Opcode::kMultiply) return std::nullopt;
  const Value a = term->operands[0], b = term->operands[1];
  if (a->opcode != Opcode::kBroadcast || b->opcode != Opcode::kBroadcast) return std::nullopt;
  const Dimensions axes = Joined(a->get<Axes>().values, b->get<Axes>().values);
  const Value lhs = a->operands[0], rhs = b->operands[0];
  const bool covers = std::ssize(axes) == rank && Complement(rank, axes).empty();
  if (!covers || Pick(term.dimensions(), axes) != Joined(lhs.dimensions(), rhs.dimensions())) {
    return std::nullopt;
  }
  // As a dot at the default precision, its factors could be rounded.
  return Factors{
      lhs, rhs, {.highest_precision = true}, InversePermutation(axes), /*keeps_negative_zero=*/true};
}

// Adds a carry that collects `value` from every trip, and returns its number.
int Stack(Builder& outside, Instruction& loop, const LoopCounter& counter, Value value) {
  const Shape shape{value.type(), Joined({counter.trips}, value.dimensions())};
  Builder(loop.regions[0].get()).Parameter(shape);
  Builder inside(loop.regions[1].get());
  Values starts(shape.rank(), inside.Splat(counter.parameter.shape(), 0));
  starts[0] = counter.parameter;
  const Value stack = inside.Parameter(shape), slice = inside.Reshape(value, Joined({1}, value.dimensions()));
  loop.regions[1]->results.push_back(inside.DynamicUpdateSlice(stack, slice, starts));
  loop.operands.push_back(outside.Splat(shape, 0));
  loop.shapes.push_back(shape);
  return static_cast<int>(loop.shapes.size()) - 1;
}

// A sum in a narrower type would lose the rounding that follows each trip.
bool MayBeReordered(ElementType type, const Options& options) {
  return type == ElementType::kBF16 ? options.allow_excess_precision : IsFloat(type) && !IsNarrowFloat(type);
}

std::optional<Values> Sink(Builder& builder, Instruction& loop, const Options& options) {
  const std::optional<LoopCounter> counter =
      loop.opcode == Opcode::kWhile ? FindLoopCounter(loop) : std::nullopt;
  if (!counter || counter->trips < 4) return std::nullopt;
  Computation &condition = *loop.regions[0], &body = *loop.regions[1];
  auto tested = CountUses(condition, Opcode::kParameter), read = CountUses(body, Opcode::kParameter);
  auto sums_read = CountUses(body, Opcode::kAdd);
  int64_t budget = 0;
  for (const Shape& shape : loop.shapes) budget += shape.byte_size();
  budget = std::max<int64_t>(budget, 1 << 20);

  std::vector<std::pair<int, Factors>> sunk;
  for (int i = 0; i < std::ssize(loop.shapes); ++i) {
    const Value old = body.parameters[i]->result(), next = body.results[i];
    if (next->opcode != Opcode::kAdd || !MayBeReordered(next.type(), options) ||
        !std::ranges::count(next->operands, old)) {
      continue;
    }
    if (read[old] != 1 || sums_read[next] != 1 || tested[condition.parameters[i]->result()] != 0) continue;
    const std::optional<Factors> factors = FactorsOf(next->operands[next->operands[0] == old ? 1 : 0]);
    const int64_t bytes = next.shape().byte_size();
    if (!factors || bytes < 4096 || bytes < 2 * factors->bytes() ||
        factors->bytes() > budget / counter->trips) {
      continue;
    }
    if (factors->keeps_negative_zero && !IsSplatOf(loop.operands[i], 0)) continue;
    budget -= counter->trips * factors->bytes();
    body.results[i] = old;
    sunk.emplace_back(i, *factors);
  }
  if (sunk.empty()) return std::nullopt;

  Instruction grown = loop;
  std::vector<std::pair<int, int>> stacks;
  for (const auto& [carry, factors] : sunk) {
    const int lhs = Stack(builder, grown, *counter, factors.lhs);
    stacks.emplace_back(lhs, Stack(builder, grown, *counter, factors.rhs));
  }
  Values results = builder.Add(std::move(grown))->results();
  for (size_t i = 0; i < sunk.size(); ++i) {
    auto& [carry, factors] = sunk[i];
    for (Dimensions* contracting :
         {&factors.dimensions.lhs_contracting, &factors.dimensions.rhs_contracting}) {
      for (int64_t& dimension : *contracting) ++dimension;
      contracting->insert(contracting->begin(), 0);
    }
    const Value total = builder.Dot(results[stacks[i].first], results[stacks[i].second], factors.dimensions,
                                    results[carry].type());
    results[carry] =
        builder.Binary(Opcode::kAdd, loop.operands[carry], builder.Transpose(total, factors.permutation));
  }
  results.resize(loop.shapes.size());
  return results;
}

}  // namespace

absl::StatusOr<bool> SinkAccumulatedProducts(Module& module, const Options& options) {
  return Rewrite(module, [&](Builder& builder, Instruction& loop) { return Sink(builder, loop, options); });
}

}  // namespace kiln
