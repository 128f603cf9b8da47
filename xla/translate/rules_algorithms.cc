// Sorts, transforms, solvers and random numbers.
#include <algorithm>
#include <cmath>

#include "xla/base/status.h"
#include "xla/translate/rules.h"

namespace kiln::rules {

using enum Opcode;

Result Sort(Translation& translation) {
  int64_t dimension = translation.source.Integer("dimension");
  if (dimension < 0 && !translation.draft.shapes.empty()) dimension += translation.draft.shape().rank();
  return translation.Finish(kSort, SortOrder{dimension, translation.source.Flag("is_stable")});
}

Result Fourier(Translation& translation) {
  using enum Fft::Kind;
  KILN_ASSIGN_OR_RETURN(const Fft::Kind kind,
                        translation.Choose("fft_type", {kForward, kInverse, kRealForward, kRealInverse}));
  return translation.Finish(kFft, Fft{kind, translation.source.Integers("fft_length")});
}

Result TriangularSolve(Translation& translation) {
  using Transpose = Triangle::Transpose;
  const vhlo::Operation& source = translation.source;
  KILN_ASSIGN_OR_RETURN(
      const Transpose transpose,
      translation.Choose("transpose_a", {Transpose::kNone, Transpose::kTranspose, Transpose::kAdjoint},
                         /*first=*/1));
  return translation.Finish(kTriangularSolve, Triangle{.lower = source.Flag("lower"),
                                                       .left_side = source.Flag("left_side"),
                                                       .unit_diagonal = source.Flag("unit_diagonal"),
                                                       .transpose = transpose});
}

Result RandomBits(Translation& translation) {
  using enum RngAlgorithm;
  KILN_ASSIGN_OR_RETURN(const RngAlgorithm algorithm,
                        translation.Choose("rng_algorithm", {kDefault, kThreeFry, kPhilox}));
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

}  // namespace kiln::rules
