// Reductions, windows and products.
#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "xla/base/status.h"
#include "xla/translate/rules.h"

namespace kiln::rules {
namespace {

using enum Opcode;

absl::StatusOr<Window> WindowOf(const vhlo::Operation& source, DimensionSpan sizes, DimensionSpan padding,
                                std::string_view base_dilation, std::string_view window_dilation) {
  Window window;
  for (const int64_t size : sizes) window.dimensions.push_back({.size = size});
  // An empty list leaves the default.
  auto fill = [&](auto WindowDimension::* field, DimensionSpan values, size_t step = 1, size_t first = 0) {
    if (values.size() != step * sizes.size()) return values.empty();
    for (size_t i = 0; i < sizes.size(); ++i) window.dimensions[i].*field = values[step * i + first];
    return true;
  };
  if (fill(&WindowDimension::stride, source.Integers("window_strides")) &&
      fill(&WindowDimension::padding_low, padding, 2, 0) &&
      fill(&WindowDimension::padding_high, padding, 2, 1) &&
      fill(&WindowDimension::base_dilation, source.Integers(base_dilation)) &&
      fill(&WindowDimension::window_dilation, source.Integers(window_dilation)) &&
      fill(&WindowDimension::reversed, source.Integers("window_reversal"))) {
    return window;
  }
  return InvalidArgument("the attributes of its window differ in length");
}

Result Windowed(Translation& translation, Opcode opcode) {
  const vhlo::Operation& source = translation.source;
  KILN_ASSIGN_OR_RETURN(Window window,
                        WindowOf(source, source.Integers("window_dimensions"), source.Integers("padding"),
                                 "base_dilations", "window_dilations"));
  const size_t count = translation.draft.shapes.size();
  translation.Promote(count);
  translation.Promote(opcode == kReduceWindow ? 0 : 2 * count);
  return translation.Finish(opcode, std::move(window));
}

bool AsksForPrecision(const vhlo::Operation& source) {
  return std::ranges::any_of(source.Integers("precision_config"), [](int64_t level) { return level != 0; });
}

}  // namespace

Result Reduce(Translation& translation) {
  translation.Promote(0);
  translation.Promote(translation.draft.shapes.size());
  return translation.Finish(kReduce, Axes{translation.source.Integers("dimensions")});
}

Result ReduceWindow(Translation& translation) { return Windowed(translation, kReduceWindow); }

Result SelectAndScatter(Translation& translation) { return Windowed(translation, kSelectAndScatter); }

Result Convolve(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  translation.KeepOperands(2);
  KILN_RETURN_IF_ERROR(translation.Expect(2, 1));
  auto layout = [&](std::string_view first, std::string_view second, std::string_view spatial) {
    return Joined({source.Integer(first), source.Integer(second)}, source.Integers(spatial));
  };
  Convolution convolution{
      .input_layout = layout("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"),
      .kernel_layout = layout("kernel_output_feature_dimension", "kernel_input_feature_dimension",
                              "kernel_spatial_dimensions"),
      .output_layout =
          layout("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"),
      .feature_groups = source.Integer("feature_group_count"),
      .batch_groups = source.Integer("batch_group_count"),
      .highest_precision = AsksForPrecision(source)};
  const Dimensions& kernel = translation.draft.operands[1].dimensions();
  const DimensionSpan spatial = DimensionSpan(convolution.kernel_layout).subspan(2);
  if (std::ranges::any_of(spatial, [&](uint64_t dimension) { return dimension >= kernel.size(); })) {
    return InvalidArgument("its kernel lacks a spatial dimension");
  }
  KILN_ASSIGN_OR_RETURN(const Dimensions padding, translation.StaticIntegers("padding", 2));
  KILN_ASSIGN_OR_RETURN(convolution.window,
                        WindowOf(source, Pick(kernel, spatial), padding, "lhs_dilation", "rhs_dilation"));
  return translation.Finish(kConvolution, std::move(convolution));
}

// An algorithm of one product rounds the operands to its types. One of several products stands for a wider
// type, which the operands then have.
Result DotGeneral(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  KILN_RETURN_IF_ERROR(translation.Expect(2, 1));
  Values& operands = translation.draft.operands;
  const ElementType result = translation.draft.shape().type;
  const std::optional<ElementType> accumulator = source.Type("accumulation_type");
  const int64_t products = source.Integer("num_primitive_operations");
  if (accumulator && products == 1 && IsFloat(result)) {
    operands[0] =
        translation.Convert(operands[0], source.Type("lhs_precision_type").value_or(operands[0].type()));
    operands[1] =
        translation.Convert(operands[1], source.Type("rhs_precision_type").value_or(operands[1].type()));
    if (BitWidth(*accumulator) > BitWidth(result)) translation.draft.shapes[0].type = *accumulator;
  }
  const bool exact_algorithm = products > 1 || (accumulator && source.Type("lhs_precision_type"));
  // TF32 is no type of element.
  const DotAlgorithm algorithm = !accumulator                                  ? DotAlgorithm::kUnset
                                 : source.Flag("allow_imprecise_accumulation") ? DotAlgorithm::kFastFp8
                                 : !exact_algorithm                            ? DotAlgorithm::kTf32
                                                                               : DotAlgorithm::kOther;
  const Values product =
      translation.Finish(kDot, DotDimensions{.lhs_batch = source.Integers("lhs_batching_dimensions"),
                                             .rhs_batch = source.Integers("rhs_batching_dimensions"),
                                             .lhs_contracting = source.Integers("lhs_contracting_dimensions"),
                                             .rhs_contracting = source.Integers("rhs_contracting_dimensions"),
                                             .highest_precision = exact_algorithm || AsksForPrecision(source),
                                             .algorithm = algorithm});
  return Values{translation.Convert(product[0], result)};
}

Result Dot(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(2, 1));
  return translation.Finish(
      kDot, DotDimensions{.lhs_contracting = {translation.draft.operands[0].shape().rank() - 1},
                          .rhs_contracting = {0},
                          .highest_precision = AsksForPrecision(translation.source)});
}

}  // namespace kiln::rules
