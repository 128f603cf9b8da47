#include "xla/backends/gpu/libraries/fourier.h"

#include <algorithm>
#include <optional>

#include "xla/hlo/rewrite.h"

namespace kiln::gpu {
namespace {

using libraries::TransformProblem;

// One call over `axes` of an array, whose signal has this type and these lengths.
std::optional<Tensor> CallLibrary(Catalog& catalog, const Tensor& array, const Dimensions& axes,
                                  TransformProblem problem) {
  const Dimensions others = Complement(array.sizes().size(), axes);
  problem.batch = Product(Pick(array.sizes(), others));
  // Leading axes need no transposition, since the library takes strides.
  problem.is_batch_minor = IsComplex(problem.signal_type) && problem.batch > 1 &&
                           axes == Sequence(axes.size(), axes.front()) &&
                           Product(DimensionSpan(array.sizes()).first(axes.front())) == 1;
  const std::optional<KernelCall> call = problem.lengths.back() > 1 ? catalog.Offer(problem) : std::nullopt;
  if (!call) return std::nullopt;

  Dimensions sizes = array.sizes();
  sizes[axes.back()] = (problem.inverse ? problem.lengths : problem.SpectrumLengths()).back();
  const Dimensions order = problem.is_batch_minor ? Sequence(sizes.size()) : Joined(others, axes);
  const Tensor result = array.With(EmitCall(array.builder(), *call, {array.Permuted(order).value()})[0]);
  return result.Reshaped(Pick(sizes, order)).Permuted(InversePermutation(order));
}

Tensor TransformComplex(Catalog& catalog, Tensor array, Dimensions axes, bool inverse) {
  std::ranges::sort(axes);
  for (size_t first = 0; first < axes.size(); first += TransformProblem::kMostLengths) {
    const Dimensions some = Joined(DimensionSpan(axes).subspan(first, TransformProblem::kMostLengths), {});
    if (const std::optional<Tensor> result = CallLibrary(
            catalog, array, some,
            {.signal_type = array.type(), .lengths = Pick(array.sizes(), some), .inverse = inverse})) {
      array = *result;
      continue;
    }
    for (const int64_t axis : some) array = ExpandFft(array, axis, inverse);
  }
  return array;
}

Tensor TransformReal(Catalog& catalog, const Tensor& signal, const Dimensions& others, int64_t halved) {
  const Dimensions axes = Joined(others, {halved});
  if (const std::optional<Tensor> spectrum = CallLibrary(
          catalog, signal, axes, {.signal_type = signal.type(), .lengths = Pick(signal.sizes(), axes)})) {
    return *spectrum;
  }
  const Tensor whole = ExpandFft(signal.As(ComplexType(signal.type())), halved, /*inverse=*/false);
  return TransformComplex(catalog, whole.Slice(halved, 0, signal.size(halved) / 2 + 1), others,
                          /*inverse=*/false);
}

// The imaginary parts that symmetry says are zero are ignored. The library needs them to be zero.
Tensor InvertReal(Catalog& catalog, const Tensor& spectrum, int64_t axis, int64_t length) {
  const Tensor points = spectrum.Positions(axis), real = Real(spectrum);
  const Tensor is_real = Equal(points, 0) | Equal(points, length % 2 == 0 ? length / 2 : 0);
  const Tensor half = Complex(real, Where(is_real, 0, Imag(spectrum)));
  if (const std::optional<Tensor> signal = CallLibrary(
          catalog, half, {axis}, {.signal_type = real.type(), .lengths = {length}, .inverse = true})) {
    return *signal;
  }
  const Tensor whole =
      length <= 2
          ? half
          : Concatenate({half, Conjugate(half.Slice(axis, 1, (length + 1) / 2).Reversed({axis}))}, axis);
  return Real(ExpandFft(whole, axis, /*inverse=*/true));
}

Tensor Lower(Catalog& catalog, const Tensor& operand, const Fft& fft) {
  const bool is_real = fft.kind == Fft::Kind::kRealForward || fft.kind == Fft::Kind::kRealInverse;
  const Dimensions axes = fft.AxesIn(operand.sizes().size());
  Dimensions complex_axes;
  for (size_t i = 0; i + is_real < axes.size(); ++i) {
    if (fft.lengths[i] > 1) complex_axes.push_back(axes[i]);
  }
  if (fft.kind == Fft::Kind::kRealForward) return TransformReal(catalog, operand, complex_axes, axes.back());
  const Tensor result = TransformComplex(catalog, operand, complex_axes, fft.kind != Fft::Kind::kForward);
  if (fft.kind == Fft::Kind::kForward) return result;
  // A real inverse overwrites its operand, so the scaling joins a copy that it needs anyway.
  const Tensor scaled = result * Real(result.Like(1.0 / Product(fft.lengths)));
  return is_real ? InvertReal(catalog, scaled, axes.back(), fft.lengths.back()) : scaled;
}

}  // namespace

bool LowerFfts(Module& module, Catalog& catalog) {
  return Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kFft) return std::nullopt;
    return Values{Lower(catalog, {builder, instruction.operands[0]}, instruction.get<Fft>()).value()};
  });
}

}  // namespace kiln::gpu
