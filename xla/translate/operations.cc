#include "xla/translate/operations.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/translate/rules.h"

namespace kiln {
namespace {

using enum Opcode;
using rules::Result;
using Rule = Result (*)(Translation&);

template <Opcode kOpcode>
Result Plain(Translation& translation) {
  return translation.Finish(kOpcode);
}

Result Constant(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(0, 1));
  KILN_ASSIGN_OR_RETURN(Literal literal, translation.source.Get("value").StoredLiteral());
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
                        translation.Choose("comparison_direction", {kEq, kNe, kGe, kGt, kLe, kLt}));
  comparison.total_order = translation.source.Integer("compare_type") == kTotalOrder &&
                           IsFloat(translation.draft.operands[0].type());
  return translation.Finish(kCompare, comparison);
}

Result DimensionSize(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(1, 1));
  const Dimensions& sizes = translation.draft.operands[0].dimensions();
  const uint64_t dimension = translation.source.Integer("dimension");
  if (dimension >= sizes.size()) return InvalidArgument("its operand has no dimension ", dimension);
  KILN_REQUIRE(std::in_range<int32_t>(sizes[dimension]), "the size ", sizes[dimension], " does not fit s32");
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
      {"broadcast", rules::BroadcastLeading},
      {"broadcast_in_dim", rules::BroadcastInDimensions},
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
      {"convolution", rules::Convolve},
      {"cosine", Plain<kCos>},
      {"count_leading_zeros", Plain<kCountLeadingZeros>},
      {"create_token", Plain<kAfterAll>},
      {"divide", Plain<kDivide>},
      {"dot", rules::Dot},
      {"dot_general", rules::DotGeneral},
      {"dynamic_broadcast_in_dim", rules::BroadcastInDimensions},
      {"dynamic_conv", rules::Convolve},
      {"dynamic_gather", rules::Gather},
      {"dynamic_iota", rules::Iota},
      {"dynamic_pad", rules::Pad},
      {"dynamic_reshape", rules::Reshape},
      {"dynamic_slice", Plain<kDynamicSlice>},
      {"dynamic_update_slice", Plain<kDynamicUpdateSlice>},
      {"exponential", Plain<kExp>},
      {"exponential_minus_one", Plain<kExpm1>},
      {"fft", rules::Fourier},
      {"floor", Plain<kFloor>},
      {"gather", rules::Gather},
      {"get_dimension_size", DimensionSize},
      {"get_tuple_element", TranslateAsIdentity},  // The draft has only that element.
      {"imag", Plain<kImag>},
      {"iota", rules::Iota},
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
      {"pad", rules::Pad},
      {"popcnt", Plain<kPopulationCount>},
      {"power", Plain<kPower>},
      {"real", Plain<kReal>},
      {"real_dynamic_slice", rules::RealDynamicSlice},
      {"reduce", rules::Reduce},
      {"reduce_precision",
       [](Translation& t) -> Result {
         return t.Finish(kReducePrecision, ReducedPrecision{t.source.Integer("exponent_bits"),
                                                            t.source.Integer("mantissa_bits")});
       }},
      {"reduce_window", rules::ReduceWindow},
      {"remainder", Plain<kRemainder>},
      {"reshape", rules::Reshape},
      {"reverse",
       [](Translation& t) -> Result { return t.Finish(kReverse, Axes{t.source.Integers("dimensions")}); }},
      {"rng", rules::RandomUniform},
      {"rng_bit_generator", rules::RandomBits},
      {"round_nearest_afz", Plain<kRoundNearestAwayFromZero>},
      {"round_nearest_even", Plain<kRoundNearestEven>},
      {"rsqrt", Plain<kRsqrt>},
      {"scatter", rules::Scatter},
      {"select", BroadcastingScalars<kSelect>},
      {"select_and_scatter", rules::SelectAndScatter},
      {"shift_left", Plain<kShiftLeft>},
      {"shift_right_arithmetic", Plain<kShiftRightArithmetic>},
      {"shift_right_logical", Plain<kShiftRightLogical>},
      {"sign", Plain<kSign>},
      {"sine", Plain<kSin>},
      {"slice", rules::Slice},
      {"sort", rules::Sort},
      {"sqrt", Plain<kSqrt>},
      {"subtract", Plain<kSubtract>},
      {"tan", Plain<kTan>},
      {"tanh", Plain<kTanh>},
      {"transpose",
       [](Translation& t) -> Result { return t.Finish(kTranspose, Axes{t.source.Integers("permutation")}); }},
      {"triangular_solve", rules::TriangularSolve},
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
  const auto rule = Rules().find(translation.source.name);
  if (rule == Rules().end()) return Unimplemented("Kiln does not support this operation");
  return rule->second(translation);
}

}  // namespace kiln
