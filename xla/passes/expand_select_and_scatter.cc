#include "xla/passes/expand_select_and_scatter.h"

#include <limits>
#include <memory>
#include <optional>

#include "xla/base/arithmetic.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/map_region.h"

namespace kiln {
namespace {

using enum Opcode;
using enum Comparison::Direction;

// Beyond this many windows over one element, a scatter does less work than checking each.
constexpr int64_t kMaxOverlap = 9;

// The position of padding. As an unsigned number it follows every other.
Value Nowhere(Builder& builder, ElementType type) {
  return builder.Constant(Literal::ScalarFromBits(type, ~uint64_t{0} >> (64 - BitWidth(type))));
}

// Chooses between two (value, position) pairs. It hands them to `select` in the order of their positions, so
// that ties do not depend on the order of the reduction.
std::shared_ptr<Computation> Chooser(const Computation& select, ElementType type, ElementType position_type) {
  auto region = std::make_shared<Computation>();
  region->name = "choose";
  Builder builder(region.get());
  const Value a = builder.Parameter({type}), a_position = builder.Parameter({position_type});
  const Value b = builder.Parameter({type}), b_position = builder.Parameter({position_type});
  const Value in_order = builder.Compare(kLt, a_position, b_position);
  const Value first = builder.Select(in_order, a, b), second = builder.Select(in_order, b, a);
  const Value first_position = builder.Binary(kMinimum, a_position, b_position);
  const Value second_position = builder.Binary(kMaximum, a_position, b_position);
  const Value keep_first =
      builder.Binary(kOr, builder.Inline(select, {first, second})[0],
                     builder.Compare(kEq, second_position, Nowhere(builder, position_type)));
  region->results = {builder.Select(keep_first, first, second),
                     builder.Select(keep_first, first_position, second_position)};
  return region;
}

// Gives each element of the operand the value of one window: the last that starts at or before it, less
// `back`.
Value Spread(Builder& builder, Value per_window, Value filler, const Window& window, const Dimensions& back,
             const Dimensions& sizes) {
  Dimensions blocks, axes, repeated;
  Padding padding{.interior = Dimensions(sizes.size(), 0)};
  for (size_t i = 0; i < sizes.size(); ++i) {
    const WindowDimension& dimension = window.dimensions[i];
    axes.push_back(std::ssize(blocks));
    blocks.push_back(per_window.dimensions()[i]);
    if (dimension.stride > 1) blocks.push_back(dimension.stride);
    repeated.push_back(per_window.dimensions()[i] * dimension.stride);
    padding.low.push_back(back[i] * dimension.stride - dimension.padding_low);
    padding.high.push_back(sizes[i] - repeated[i] - padding.low[i]);
  }
  return builder.Pad(builder.Reshape(builder.Broadcast(per_window, blocks, axes), repeated), filler, padding);
}

Value Expand(Builder& builder, const Instruction& instruction) {
  const Value operand = instruction.operands[0], source = instruction.operands[1],
              initial = instruction.operands[2];
  const Dimensions& sizes = operand.dimensions();
  const int64_t count = Product(sizes);
  Value result = builder.Broadcast(initial, sizes);
  if (count == 0 || source.shape().element_count() == 0) return result;

  const Window& window = instruction.get<Window>();
  const ElementType position_type =
      count < std::numeric_limits<int32_t>::max() ? ElementType::kU32 : ElementType::kU64;
  const Value positions = builder.Reshape(builder.Iota({position_type, {count}}, 0), sizes);
  const Value nowhere = Nowhere(builder, position_type);
  const Value selected =
      builder
          .Infer(kReduceWindow, {operand, positions, builder.Splat({operand.type()}, 0), nowhere}, window,
                 {Chooser(*instruction.regions[0], operand.type(), position_type)})
          ->result(1);

  Dimensions overlaps;
  bool can_spread = true;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const WindowDimension& dimension = window.dimensions[i];
    overlaps.push_back(CeilDivide((dimension.size - 1) * dimension.window_dilation + 1, dimension.stride));
    // Spreading takes a stride for each window, however far beyond the operand that reaches.
    can_spread = can_spread && dimension.base_dilation == 1 &&
                 dimension.stride <= 4 * sizes[i] / source.dimensions()[i] && overlaps[i] <= kMaxOverlap &&
                 Product(overlaps) <= kMaxOverlap;
  }
  const Computation& combiner = *instruction.regions[1];
  if (!IsElementwiseRegion(combiner) || !can_spread) {
    const Indexing indexing{.collapsed_dimensions = {0},
                            .start_dimensions = {0},
                            .index_vector_dimension = source.shape().rank()};
    const Values operands = {builder.Reshape(result, {count}), selected, source};
    return builder.Reshape(builder.Infer(kScatter, operands, indexing, {instruction.regions[1]})->result(),
                           sizes);
  }

  // The windows furthest back come first in the source.
  const Dimensions strides = RowMajorStrides(overlaps);
  for (int64_t number = Product(overlaps) - 1; number >= 0; --number) {
    Dimensions back;
    for (size_t i = 0; i < sizes.size(); ++i) back.push_back(number / strides[i] % overlaps[i]);
    const Value hit =
        builder.Compare(kEq, Spread(builder, selected, nowhere, window, back, sizes), positions);
    const Value combined =
        MapRegion(builder, combiner, {result, Spread(builder, source, initial, window, back, sizes)})[0];
    result = builder.Select(hit, combined, result);
  }
  return result;
}

}  // namespace

absl::StatusOr<bool> ExpandSelectAndScatter(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != kSelectAndScatter) return std::nullopt;
    return Values{Expand(builder, instruction)};
  });
}

}  // namespace kiln
