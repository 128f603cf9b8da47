// Operations that move elements.
#include <utility>

#include "xla/base/status.h"
#include "xla/translate/rules.h"

namespace kiln::rules {

using enum Opcode;

Result Iota(Translation& translation) {
  translation.KeepOperands(0);
  return translation.Finish(kIota, Axis{translation.source.Integer("iota_dimension")});
}

Result BroadcastInDimensions(Translation& translation) {
  translation.KeepOperands(1);
  return translation.Finish(kBroadcast, Axes{translation.source.Integers("broadcast_dimensions")});
}

Result BroadcastLeading(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(1, 1));
  const int64_t rank = translation.draft.operands[0].shape().rank();
  return translation.Finish(kBroadcast, Axes{Sequence(rank, translation.draft.shape().rank() - rank)});
}

Result Reshape(Translation& translation) {
  translation.KeepOperands(1);
  return translation.Finish(kReshape);
}

Result Slice(Translation& translation) {
  SliceBounds bounds;
  KILN_ASSIGN_OR_RETURN(bounds.starts, translation.StaticIntegers("start_indices", 1));
  KILN_ASSIGN_OR_RETURN(bounds.limits, translation.StaticIntegers("limit_indices", 2));
  KILN_ASSIGN_OR_RETURN(bounds.strides, translation.StaticIntegers("strides", 3));
  translation.KeepOperands(1);
  return translation.Finish(kSlice, std::move(bounds));
}

// With unit strides and a known size, only the starts can vary.
Result RealDynamicSlice(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(4, 1));
  const int64_t rank = translation.draft.shape().rank();
  if (translation.source.ConstantOperand(3) != Dimensions(rank, 1)) return Slice(translation);
  KILN_RETURN_IF_ERROR(translation.budget.Spend(2 * rank * int64_t{sizeof(Instruction)}));
  const Value starts = translation.draft.operands[1];
  translation.KeepOperands(1);
  for (int64_t i = 0; i < rank; ++i) {
    const Value start =
        translation.Add(kSlice, {starts.type(), {1}}, {starts}, SliceBounds{{i}, {i + 1}, {1}});
    translation.draft.operands.push_back(translation.Add(kReshape, {starts.type(), {}}, {start}));
  }
  return translation.Finish(kDynamicSlice);
}

Result Pad(Translation& translation) {
  Padding padding;
  KILN_ASSIGN_OR_RETURN(padding.low, translation.StaticIntegers("edge_padding_low", 2));
  KILN_ASSIGN_OR_RETURN(padding.high, translation.StaticIntegers("edge_padding_high", 3));
  KILN_ASSIGN_OR_RETURN(padding.interior, translation.StaticIntegers("interior_padding", 4));
  translation.KeepOperands(2);
  return translation.Finish(kPad, std::move(padding));
}

Result Gather(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  KILN_ASSIGN_OR_RETURN(Dimensions slice_sizes, translation.StaticIntegers("slice_sizes", 2));
  translation.KeepOperands(2);
  return translation.Finish(kGather,
                            Indexing{.window_dimensions = source.Integers("offset_dims"),
                                     .collapsed_dimensions = source.Integers("collapsed_slice_dims"),
                                     .start_dimensions = source.Integers("start_index_map"),
                                     .operand_batch_dimensions = source.Integers("operand_batching_dims"),
                                     .index_batch_dimensions = source.Integers("start_indices_batching_dims"),
                                     .index_vector_dimension = source.Integer("index_vector_dim"),
                                     .slice_sizes = std::move(slice_sizes),
                                     .indices_are_sorted = source.Flag("indices_are_sorted")});
}

Result Scatter(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  translation.Promote(0);
  translation.Promote(translation.draft.shapes.size() + 1);
  return translation.Finish(
      kScatter, Indexing{.window_dimensions = source.Integers("update_window_dims"),
                         .collapsed_dimensions = source.Integers("inserted_window_dims"),
                         .start_dimensions = source.Integers("scatter_dims_to_operand_dims"),
                         .operand_batch_dimensions = source.Integers("input_batching_dims"),
                         .index_batch_dimensions = source.Integers("scatter_indices_batching_dims"),
                         .index_vector_dimension = source.Integer("index_vector_dim"),
                         .indices_are_sorted = source.Flag("indices_are_sorted"),
                         .unique_indices = source.Flag("unique_indices")});
}

}  // namespace kiln::rules
