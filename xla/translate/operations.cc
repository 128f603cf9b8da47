#include "xla/translate/operations.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"

namespace kiln {

Values Translation::Finish(Opcode opcode, Attributes attributes) {
  draft.opcode = opcode;
  draft.attributes = std::move(attributes);
  return builder.Add(std::move(draft))->results();
}

Value Translation::Add(Opcode opcode, Shape shape, Values operands, Attributes attributes) {
  return builder.Add({opcode, {std::move(shape)}, std::move(operands), std::move(attributes)})->result();
}

Value Translation::Convert(Value operand, ElementType type) {
  return operand.type() == type ? operand : Add(Opcode::kConvert, operand.shape().WithType(type), {operand});
}

absl::Status Translation::Expect(size_t operands, size_t results) const {
  if (draft.operands.size() == operands && draft.shapes.size() == results) return absl::OkStatus();
  return InvalidArgument("it must have ", operands, " operands and ", results, " results");
}

absl::StatusOr<Values> TranslateAsIdentity(Translation& translation) { return translation.draft.operands; }

absl::StatusOr<Values> TranslateAsZeros(Translation& translation) {
  Values zeros;
  for (const Shape& shape : translation.draft.shapes) {
    if (shape.type == ElementType::kToken) return InvalidArgument("its result cannot be a token");
    zeros.push_back(translation.builder.Splat(shape, 0));
  }
  return zeros;
}

namespace {

using enum Opcode;
using Result = absl::StatusOr<Values>;
using Rule = Result (*)(Translation&);

// The entry of `values` that the enumeration `name` selects, if VHLO numbers them from `first`.
template <typename Enumeration>
absl::StatusOr<Enumeration> Choose(const VhloOperation& source, std::string_view name,
                                   std::initializer_list<Enumeration> values, int64_t first = 0) {
  const uint64_t position = static_cast<uint64_t>(source.Integer(name)) - first;
  if (position >= values.size()) return InvalidArgument("its ", std::string(name), " is unknown");
  return values.begin()[position];
}

// An attribute of a plain operation, which is a constant operand of its dynamic twin.
absl::StatusOr<Dimensions> StaticIntegers(const VhloOperation& source, std::string_view name, int operand) {
  if (source.Get(name)) return source.Integers(name);
  if (std::optional<Dimensions> integers = source.ConstantOperand(operand)) return *std::move(integers);
  return Unimplemented("its ", name, " must be constant");
}

// Drops the operands that give the shape of a dynamic operation, which is known.
void KeepOperands(Translation& translation, size_t count) {
  Values& operands = translation.draft.operands;
  operands.resize(std::min(count, operands.size()));
}

template <Opcode kOpcode>
Result Plain(Translation& translation) {
  return translation.Finish(kOpcode);
}

Result Constant(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(0, 1));
  KILN_ASSIGN_OR_RETURN(Literal literal, LiteralOf(translation.source.Get("value"), /*expand_splat=*/false));
  if (literal.shape() == translation.draft.shape()) return translation.Finish(kConstant, std::move(literal));
  translation.draft.operands = {translation.builder.Constant(std::move(literal))};
  return translation.Finish(kBroadcast, Axes{});
}

// Select and clamp accept scalars where the IR wants arrays.
template <Opcode kOpcode>
Result BroadcastingScalars(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(3, 1));
  const Shape& result = translation.draft.shape();
  for (Value& operand : translation.draft.operands) {
    if (operand.shape().rank() < result.rank()) {
      operand = translation.Add(kBroadcast, result.WithType(operand.type()), {operand}, Axes{});
    }
  }
  return translation.Finish(kOpcode);
}

Result Compare(Translation& translation) {
  using enum Comparison::Direction;
  constexpr int64_t kTotalOrder = 2;
  KILN_RETURN_IF_ERROR(translation.Expect(2, 1));
  Comparison comparison;
  KILN_ASSIGN_OR_RETURN(comparison.direction,
                        Choose(translation.source, "comparison_direction", {kEq, kNe, kGe, kGt, kLe, kLt}));
  comparison.total_order = translation.source.Integer("compare_type") == kTotalOrder &&
                           IsFloat(translation.draft.operands[0].type());
  return translation.Finish(kCompare, comparison);
}

Result Iota(Translation& translation) {
  KeepOperands(translation, 0);
  return translation.Finish(kIota, Axis{translation.source.Integer("iota_dimension")});
}

Result BroadcastInDimensions(Translation& translation) {
  KeepOperands(translation, 1);
  return translation.Finish(kBroadcast, Axes{translation.source.Integers("broadcast_dimensions")});
}

Result BroadcastLeading(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(1, 1));
  const int64_t rank = translation.draft.operands[0].shape().rank();
  return translation.Finish(kBroadcast, Axes{Sequence(rank, translation.draft.shape().rank() - rank)});
}

Result Reshape(Translation& translation) {
  KeepOperands(translation, 1);
  return translation.Finish(kReshape);
}

Result Slice(Translation& translation) {
  SliceBounds bounds;
  KILN_ASSIGN_OR_RETURN(bounds.starts, StaticIntegers(translation.source, "start_indices", 1));
  KILN_ASSIGN_OR_RETURN(bounds.limits, StaticIntegers(translation.source, "limit_indices", 2));
  KILN_ASSIGN_OR_RETURN(bounds.strides, StaticIntegers(translation.source, "strides", 3));
  KeepOperands(translation, 1);
  return translation.Finish(kSlice, std::move(bounds));
}

// With unit strides and a known size, only the starts can vary.
Result RealDynamicSlice(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(4, 1));
  const int64_t rank = translation.draft.shape().rank();
  if (translation.source.ConstantOperand(3) != Dimensions(rank, 1)) return Slice(translation);
  const Value starts = translation.draft.operands[1];
  KeepOperands(translation, 1);
  for (int64_t i = 0; i < rank; ++i) {
    const Value start =
        translation.Add(kSlice, {starts.type(), {1}}, {starts}, SliceBounds{{i}, {i + 1}, {1}});
    translation.draft.operands.push_back(translation.Add(kReshape, {starts.type(), {}}, {start}));
  }
  return translation.Finish(kDynamicSlice);
}

Result Pad(Translation& translation) {
  Padding padding;
  KILN_ASSIGN_OR_RETURN(padding.low, StaticIntegers(translation.source, "edge_padding_low", 2));
  KILN_ASSIGN_OR_RETURN(padding.high, StaticIntegers(translation.source, "edge_padding_high", 3));
  KILN_ASSIGN_OR_RETURN(padding.interior, StaticIntegers(translation.source, "interior_padding", 4));
  KeepOperands(translation, 2);
  return translation.Finish(kPad, std::move(padding));
}

Result Gather(Translation& translation) {
  const VhloOperation& source = translation.source;
  KILN_ASSIGN_OR_RETURN(Dimensions slice_sizes, StaticIntegers(source, "slice_sizes", 2));
  KeepOperands(translation, 2);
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

// A combiner may work in a wider type than its inputs have. Converts a run of operands to the results' types.
void Promote(Translation& translation, size_t first) {
  Instruction& draft = translation.draft;
  for (size_t i = 0; i < draft.shapes.size() && first + i < draft.operands.size(); ++i) {
    draft.operands[first + i] = translation.Convert(draft.operands[first + i], draft.shapes[i].type);
  }
}

Result Scatter(Translation& translation) {
  const VhloOperation& source = translation.source;
  Promote(translation, 0);
  Promote(translation, translation.draft.shapes.size() + 1);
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

Result Reduce(Translation& translation) {
  Promote(translation, 0);
  Promote(translation, translation.draft.shapes.size());
  return translation.Finish(kReduce, Axes{translation.source.Integers("dimensions")});
}

absl::StatusOr<Window> WindowOf(const VhloOperation& source, DimensionSpan sizes, DimensionSpan padding,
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

template <Opcode kOpcode>
Result Windowed(Translation& translation) {
  const VhloOperation& source = translation.source;
  KILN_ASSIGN_OR_RETURN(Window window,
                        WindowOf(source, source.Integers("window_dimensions"), source.Integers("padding"),
                                 "base_dilations", "window_dilations"));
  const size_t count = translation.draft.shapes.size();
  Promote(translation, count);
  Promote(translation, kOpcode == kReduceWindow ? 0 : 2 * count);
  return translation.Finish(kOpcode, std::move(window));
}

bool AsksForPrecision(const VhloOperation& source) {
  return std::ranges::any_of(source.Integers("precision_config"), [](int64_t level) { return level != 0; });
}

Result Convolve(Translation& translation) {
  const VhloOperation& source = translation.source;
  KeepOperands(translation, 2);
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
  KILN_ASSIGN_OR_RETURN(const Dimensions padding, StaticIntegers(source, "padding", 2));
  KILN_ASSIGN_OR_RETURN(convolution.window,
                        WindowOf(source, Pick(kernel, spatial), padding, "lhs_dilation", "rhs_dilation"));
  return translation.Finish(kConvolution, std::move(convolution));
}

// An algorithm of one product rounds the operands to its types. One of several products stands for a wider
// type, which the operands then have.
Result DotGeneral(Translation& translation) {
  const VhloOperation& source = translation.source;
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

Result Sort(Translation& translation) {
  int64_t dimension = translation.source.Integer("dimension");
  if (dimension < 0 && !translation.draft.shapes.empty()) dimension += translation.draft.shape().rank();
  return translation.Finish(kSort, SortOrder{dimension, translation.source.Flag("is_stable")});
}

Result Fourier(Translation& translation) {
  using enum Fft::Kind;
  KILN_ASSIGN_OR_RETURN(const Fft::Kind kind, Choose(translation.source, "fft_type",
                                                     {kForward, kInverse, kRealForward, kRealInverse}));
  return translation.Finish(kFft, Fft{kind, translation.source.Integers("fft_length")});
}

Result TriangularSolve(Translation& translation) {
  using Transpose = Triangle::Transpose;
  const VhloOperation& source = translation.source;
  KILN_ASSIGN_OR_RETURN(const Transpose transpose,
                        Choose(source, "transpose_a",
                               {Transpose::kNone, Transpose::kTranspose, Transpose::kAdjoint}, /*first=*/1));
  return translation.Finish(kTriangularSolve, Triangle{.lower = source.Flag("lower"),
                                                       .left_side = source.Flag("left_side"),
                                                       .unit_diagonal = source.Flag("unit_diagonal"),
                                                       .transpose = transpose});
}

Result RandomBits(Translation& translation) {
  using enum RngAlgorithm;
  KILN_ASSIGN_OR_RETURN(const RngAlgorithm algorithm,
                        Choose(translation.source, "rng_algorithm", {kDefault, kThreeFry, kPhilox}));
  return translation.Finish(kRngBitGenerator, algorithm);
}

// Uniform in [low, high), from a seed that the runtime makes anew for every call.
Result RandomUniform(Translation& translation) {
  using enum ElementType;
  constexpr int64_t kUniform = 1;
  KILN_RETURN_IF_ERROR(translation.Expect(3, 1));
  const Shape shape = translation.draft.shape(), wide = shape.WithType(kU64), scalar{shape.type, {}},
              state{kU64, {2}};
  const Value low = translation.draft.operands[0], high = translation.draft.operands[1];
  if (low.shape() != scalar || high.shape() != scalar) return InvalidArgument("its bounds must be ", scalar);
  if (translation.source.Integer("rng_distribution") != kUniform ||
      !(IsFloat(shape.type) || IsInteger(shape.type))) {
    return Unimplemented("only the uniform distribution of real numbers is supported");
  }
  Builder& builder = translation.builder;
  const Value seed = translation.Add(
      kCustomCall, state, {},
      CustomCall{
          .target = "kiln_random_seed", .has_side_effect = true, .only_device = translation.only_device});
  const Value bits =
      builder.Add({kRngBitGenerator, {state, wide}, {seed}, RngAlgorithm::kThreeFry})->result(1);
  auto spread = [&](Value value) { return builder.Broadcast(value, shape.dimensions); };
  Value offset;
  if (IsFloat(shape.type)) {
    const int kept = std::max(FormatOf(shape.type).mantissa_bits, 1);
    const Value top =
        builder.Convert(builder.Binary(kShiftRightLogical, bits, builder.Splat(wide, 64 - kept)), kF64);
    const Value unit = builder.Binary(kMultiply, top, builder.Splat(top.shape(), std::ldexp(1.0, -kept)));
    offset = builder.Binary(kMultiply, builder.Convert(unit, shape.type),
                            spread(builder.Binary(kSubtract, high, low)));
  } else {
    const Value range = builder.Binary(kSubtract, builder.Convert(high, kU64), builder.Convert(low, kU64));
    offset = builder.Convert(builder.Binary(kRemainder, bits, spread(range)), shape.type);
  }
  return Values{builder.Binary(kAdd, spread(low), offset)};
}

Result DimensionSize(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(1, 1));
  const Dimensions& sizes = translation.draft.operands[0].dimensions();
  const uint64_t dimension = translation.source.Integer("dimension");
  if (dimension >= sizes.size()) return InvalidArgument("its operand has no dimension ", dimension);
  return Values{translation.builder.Constant(Literal::Scalar(ElementType::kS32, sizes[dimension]))};
}

// A device that nobody sends to receives zeros.
Result CollectivePermute(Translation& translation) {
  return translation.source.Integers("source_target_pairs").empty() ? TranslateAsZeros(translation)
                                                                    : TranslateAsIdentity(translation);
}

Result Nothing(Translation&) { return Values{}; }

const absl::flat_hash_map<std::string_view, Rule>& Rules() {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Rule>> rules({
      {"abs", Plain<kAbs>},
      {"add", Plain<kAdd>},
      {"after_all", Plain<kAfterAll>},
      {"and", Plain<kAnd>},
      {"atan2", Plain<kAtan2>},
      {"bitcast_convert", Plain<kBitcastConvert>},
      {"broadcast", BroadcastLeading},
      {"broadcast_in_dim", BroadcastInDimensions},
      {"cbrt", Plain<kCbrt>},
      {"ceil", Plain<kCeil>},
      {"cholesky",
       [](Translation& t) -> Result { return t.Finish(kCholesky, Triangle{t.source.Flag("lower")}); }},
      {"clamp", BroadcastingScalars<kClamp>},
      {"compare", Compare},
      {"complex", Plain<kComplex>},
      {"concatenate",
       [](Translation& t) -> Result { return t.Finish(kConcatenate, Axis{t.source.Integer("dimension")}); }},
      {"constant", Constant},
      {"convert", Plain<kConvert>},
      {"convolution", Convolve},
      {"cosine", Plain<kCos>},
      {"count_leading_zeros", Plain<kCountLeadingZeros>},
      {"create_token", Plain<kAfterAll>},
      {"divide", Plain<kDivide>},
      {"dot", Dot},
      {"dot_general", DotGeneral},
      {"dynamic_broadcast_in_dim", BroadcastInDimensions},
      {"dynamic_conv", Convolve},
      {"dynamic_gather", Gather},
      {"dynamic_iota", Iota},
      {"dynamic_pad", Pad},
      {"dynamic_reshape", Reshape},
      {"dynamic_slice", Plain<kDynamicSlice>},
      {"dynamic_update_slice", Plain<kDynamicUpdateSlice>},
      {"exponential", Plain<kExp>},
      {"exponential_minus_one", Plain<kExpm1>},
      {"fft", Fourier},
      {"floor", Plain<kFloor>},
      {"gather", Gather},
      {"get_dimension_size", DimensionSize},
      {"imag", Plain<kImag>},
      {"iota", Iota},
      {"is_finite", Plain<kIsFinite>},
      {"log", Plain<kLog>},
      {"log_plus_one", Plain<kLog1p>},
      {"logistic", Plain<kLogistic>},
      {"maximum", Plain<kMaximum>},
      {"minimum", Plain<kMinimum>},
      {"multiply", Plain<kMultiply>},
      {"negate", Plain<kNegate>},
      {"not", Plain<kNot>},
      {"optimization_barrier", Plain<kOptimizationBarrier>},
      {"or", Plain<kOr>},
      {"pad", Pad},
      {"popcnt", Plain<kPopulationCount>},
      {"power", Plain<kPower>},
      {"real", Plain<kReal>},
      {"real_dynamic_slice", RealDynamicSlice},
      {"reduce", Reduce},
      {"reduce_precision",
       [](Translation& t) -> Result {
         return t.Finish(kReducePrecision, ReducedPrecision{t.source.Integer("exponent_bits"),
                                                            t.source.Integer("mantissa_bits")});
       }},
      {"reduce_window", Windowed<kReduceWindow>},
      {"remainder", Plain<kRemainder>},
      {"reshape", Reshape},
      {"reverse",
       [](Translation& t) -> Result { return t.Finish(kReverse, Axes{t.source.Integers("dimensions")}); }},
      {"rng", RandomUniform},
      {"rng_bit_generator", RandomBits},
      {"round_nearest_afz", Plain<kRoundNearestAwayFromZero>},
      {"round_nearest_even", Plain<kRoundNearestEven>},
      {"rsqrt", Plain<kRsqrt>},
      {"scatter", Scatter},
      {"select", BroadcastingScalars<kSelect>},
      {"select_and_scatter", Windowed<kSelectAndScatter>},
      {"shift_left", Plain<kShiftLeft>},
      {"shift_right_arithmetic", Plain<kShiftRightArithmetic>},
      {"shift_right_logical", Plain<kShiftRightLogical>},
      {"sign", Plain<kSign>},
      {"sine", Plain<kSin>},
      {"slice", Slice},
      {"sort", Sort},
      {"sqrt", Plain<kSqrt>},
      {"subtract", Plain<kSubtract>},
      {"tan", Plain<kTan>},
      {"tanh", Plain<kTanh>},
      {"transpose",
       [](Translation& t) -> Result { return t.Finish(kTranspose, Axes{t.source.Integers("permutation")}); }},
      {"triangular_solve", TriangularSolve},
      {"tuple", TranslateAsIdentity},
      {"xor", Plain<kXor>},

      // On one device.
      {"all_gather", TranslateAsIdentity},
      {"all_reduce", TranslateAsIdentity},
      {"all_to_all", TranslateAsIdentity},
      {"async_done", TranslateAsIdentity},
      {"builtin.unrealized_conversion_cast", TranslateAsIdentity},
      {"collective_broadcast", TranslateAsIdentity},
      {"collective_permute", CollectivePermute},
      {"cross-replica-sum", TranslateAsIdentity},
      {"partition_id", TranslateAsZeros},
      {"reduce_scatter", TranslateAsIdentity},
      {"replica_id", TranslateAsZeros},
      {"sdy.all_reduce", TranslateAsIdentity},
      {"sdy.propagation_barrier", TranslateAsIdentity},
      {"sdy.replicated_to_unreduced", TranslateAsIdentity},
      {"sdy.reshard", TranslateAsIdentity},
      {"sdy.sharded_to_unreduced", TranslateAsIdentity},
      {"sdy.sharding_constraint", TranslateAsIdentity},
      {"sdy.sharding_group", Nothing},
  });
  return *rules;
}

}  // namespace

absl::StatusOr<Values> TranslateOperation(Translation& translation) {
  const auto rule = Rules().find(translation.source.name());
  if (rule == Rules().end()) return Unimplemented("Kiln does not support this operation");
  return rule->second(translation);
}

}  // namespace kiln
