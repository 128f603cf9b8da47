#include "xla/passes/expand_sort.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "xla/hlo/rewrite.h"
#include "xla/passes/counted_loop.h"
#include "xla/passes/map_region.h"
#include "xla/passes/sort_keys.h"

namespace kiln {
namespace {

using enum Opcode;
using enum Comparison::Direction;

// Everything here works on rows: along the last dimension.
int64_t LastDimension(Value array) { return array.shape().rank() - 1; }

Value PositionsLike(Builder& builder, Value array) {
  const bool is_long = array.dimensions().back() > std::numeric_limits<int32_t>::max();
  return builder.Iota(array.shape().WithType(is_long ? ElementType::kS64 : ElementType::kS32),
                      LastDimension(array));
}

Value TakeFromRows(Builder& builder, Value array, Value positions) {
  const int64_t last = LastDimension(array);
  const Indexing indexing = {.collapsed_dimensions = {last},
                             .start_dimensions = {last},
                             .operand_batch_dimensions = Sequence(last),
                             .index_batch_dimensions = Sequence(last),
                             .index_vector_dimension = last + 1,
                             .slice_sizes = Dimensions(last + 1, 1)};
  return builder.Infer(kGather, {array, positions}, indexing)->result();
}

Values Interleaved(ValueSpan a, ValueSpan b) {
  Values pairs;
  for (size_t i = 0; i < a.size(); ++i) pairs.insert(pairs.end(), {a[i], b[i]});
  return pairs;
}

Values SortByKeys(Builder& builder, Computation& comparator, std::vector<SortKey> keys, Values arrays) {
  comparator.results.clear();
  for (const SortKey& key : keys) comparator.results.push_back(key.value);
  const Values key_arrays = MapRegion(builder, comparator, Interleaved(arrays, arrays));
  for (size_t i = 0; i < keys.size(); ++i) keys[i].value = key_arrays[i];
  const Values words = PackSortKeys(builder, keys);
  if (words.size() == 1) return SortByKey(builder, words[0], arrays);

  // From the least significant word on, since each sort is stable.
  Value order = SortByKey(builder, words.back(), {PositionsLike(builder, words.back())})[0];
  for (auto word = words.rbegin() + 1; word != words.rend(); ++word) {
    order = SortByKey(builder, TakeFromRows(builder, *word, order), {order})[0];
  }
  for (Value& array : arrays) array = TakeFromRows(builder, array, order);
  return arrays;
}

// A bitonic network in which every exchange is ascending, so that absent elements beyond the end never move.
// In each step an element meets the one whose position differs by this mask.
Literal NetworkMasks(ElementType type, int64_t length) {
  std::vector<int64_t> masks;
  for (int64_t half = 1; half < length; half *= 2) {
    masks.push_back(2 * half - 1);
    for (int64_t distance = half / 2; distance > 0; distance /= 2) masks.push_back(distance);
  }
  Literal literal(Shape{type, {std::ssize(masks)}});
  for (size_t i = 0; i < masks.size(); ++i) literal.SetInteger(i, masks[i]);
  return literal;
}

// The last array holds original positions, which break ties. The two elements of a pair ask the comparator
// the same questions, so the result is a permutation even if it is not an order.
Values Exchange(Builder& builder, const Computation& comparator, Value mask, Values arrays) {
  const Value own = PositionsLike(builder, arrays[0]);
  const Value opposite = builder.Binary(kXor, own, builder.Broadcast(mask, own.dimensions()));
  const Value exists = builder.Compare(kLt, opposite, builder.Splat(own.shape(), own.dimensions().back()));
  const Value partner = builder.Select(exists, opposite, own), is_first = builder.Compare(kLt, own, partner);
  Values others, firsts, seconds;
  for (Value array : arrays) {
    others.push_back(TakeFromRows(builder, array, partner));
    firsts.push_back(builder.Select(is_first, array, others.back()));
    seconds.push_back(builder.Select(is_first, others.back(), array));
  }
  const Value were_reversed = builder.Compare(kLt, seconds.back(), firsts.back());
  firsts.pop_back();
  seconds.pop_back();
  const Value in_order = MapRegion(builder, comparator, Interleaved(firsts, seconds))[0];
  const Value reversed = MapRegion(builder, comparator, Interleaved(seconds, firsts))[0];
  const Value swap = builder.Select(builder.Compare(kEq, in_order, reversed), were_reversed, reversed);
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = builder.Select(swap, others[i], arrays[i]);
  return arrays;
}

Values SortByNetwork(Builder& builder, const Computation& comparator, Values arrays) {
  arrays.push_back(PositionsLike(builder, arrays[0]));
  const Literal masks = NetworkMasks(arrays.back().type(), arrays[0].dimensions().back());
  arrays = CountedLoop(
      builder, masks.shape().element_count(), arrays, [&](Builder& body, Value step, Values state) {
        const Value mask = body.Reshape(body.DynamicSlice(body.Constant(masks), {step}, {1}), {});
        return Exchange(body, comparator, mask, std::move(state));
      });
  arrays.pop_back();
  return arrays;
}

Values Expand(Builder& builder, const Instruction& sort) {
  const int64_t dimension = sort.get<SortOrder>().dimension;
  Values arrays = sort.operands;
  if (sort.shape().dimensions[dimension] <= 1 || sort.shape().element_count() == 0) return arrays;
  const Dimensions to_rows = Joined(Complement(sort.shape().rank(), {dimension}), {dimension});
  for (Value& array : arrays) array = builder.Transpose(array, to_rows);
  Computation& comparator = *sort.regions[0];
  std::optional<std::vector<SortKey>> keys = FindSortKeys(comparator);
  arrays = keys ? SortByKeys(builder, comparator, *std::move(keys), arrays)
                : SortByNetwork(builder, comparator, arrays);
  for (Value& array : arrays) array = builder.Transpose(array, InversePermutation(to_rows));
  return arrays;
}

Values ExpandTopK(Builder& builder, const Instruction& top_k) {
  const Value operand = top_k.operands[0];
  const Value key = PackSortKeys(builder, {{.value = operand, .total_order = true}})[0];
  const Value positions = builder.Infer(kTopK, {key}, top_k.attributes)->result(1);
  return {TakeFromRows(builder, operand, positions), positions};
}

}  // namespace

Values SortByKey(Builder& builder, Value key, ValueSpan payloads) {
  Values operands = {key};
  operands.insert(operands.end(), payloads.begin(), payloads.end());
  const auto comparator = std::make_shared<Computation>();
  comparator->name = "by_key";
  Builder scalars(comparator.get());
  for (Value operand : operands) {
    for (int side = 0; side < 2; ++side) scalars.Parameter({operand.type()});
  }
  comparator->results = {
      scalars.Compare(kLt, comparator->parameters[0]->result(), comparator->parameters[1]->result())};
  Values sorted =
      builder.Infer(kSort, operands, SortOrder{LastDimension(key), /*is_stable=*/true}, {comparator})
          ->results();
  sorted.erase(sorted.begin());
  return sorted;
}

bool IsPrimitiveSort(const Instruction& instruction) {
  const Value first = instruction.operands[0];
  if (BitWidth(first.type()) < 32 || IsComplex(first.type())) return false;
  if (instruction.opcode == kTopK) return true;
  if (!IsUnsigned(first.type()) || instruction.get<SortOrder>().dimension != LastDimension(first)) {
    return false;
  }
  const Computation& comparator = *instruction.regions[0];
  const std::optional<std::vector<SortKey>> keys = FindSortKeys(comparator);
  return keys && keys->size() == 1 && keys->front().value == comparator.parameters[0]->result() &&
         !keys->front().descending;
}

absl::StatusOr<bool> ExpandSort(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if ((instruction.opcode != kSort && instruction.opcode != kTopK) || IsPrimitiveSort(instruction)) {
      return std::nullopt;
    }
    return instruction.opcode == kSort ? Expand(builder, instruction) : ExpandTopK(builder, instruction);
  });
}

}  // namespace kiln
