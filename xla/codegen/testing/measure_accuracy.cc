// Prints the largest error of each math function, in ULPs.
//
//   measure_accuracy STRIDE SAMPLES [MAX_ISA]
//
// A function of one f32 is given every STRIDE-th bit pattern, and any other SAMPLES random operands.
#include <cstdint>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "xla/codegen/testing/accuracy.h"

namespace kiln {
namespace {

WorstError Measure(const MathFunction& function, ElementType type, const Target& target, int64_t stride,
                   int64_t samples) {
  const ElementKernel kernel(target, target.vector_bytes / 4, function.On(type));
  const auto measure = [&](absl::Span<const Literal> operands) {
    return MeasureError(function, target, operands, kernel(operands));
  };
  if (type != ElementType::kF32 || function.arity > 1) {
    return measure(RandomOperands(function, type, samples));
  }
  constexpr int64_t kBatch = 1 << 14;
  WorstError worst;
  Literal operand(Shape{type, {kBatch}});
  for (int64_t first = 0; first < int64_t{1} << 32; first += kBatch * stride) {
    for (int64_t i = 0; i < kBatch; ++i) operand.SetBits(i, static_cast<uint32_t>(first + i * stride));
    if (const WorstError error = measure({operand}); error.ulps > worst.ulps) worst = error;
  }
  return worst;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  using enum kiln::ElementType;
  int64_t stride, samples;
  if (argc < 3 || !absl::SimpleAtoi(argv[1], &stride) || !absl::SimpleAtoi(argv[2], &samples) || stride < 1 ||
      samples < 1) {
    std::fputs("usage: measure_accuracy STRIDE SAMPLES [MAX_ISA]\n", stderr);
    return 2;
  }
  const kiln::Target target = kiln::CappedTarget(argc > 3 ? argv[3] : "");
  for (const kiln::ElementType type : {kF32, kF64, kC64, kC128}) {
    for (const kiln::MathFunction& function : kiln::MathFunctions(type)) {
      const kiln::WorstError worst = kiln::Measure(function, type, target, stride, samples);
      absl::PrintF("%-4s %6.2f  %s\n", Name(type), worst.ulps, worst.where);
    }
  }
}
