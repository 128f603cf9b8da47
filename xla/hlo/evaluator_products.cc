// Sums of products: dot, convolution and the Fourier transform.
#include <complex>
#include <numbers>
#include <vector>

#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

using Complex = std::complex<double>;

template <typename Number>
Number Times(Number a, Number b) {
  return a * b;
}

// The plain formula: operator* would turn some NaNs into infinities.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Calls `add_products(lhs, rhs, sums)` with arrays of the widest type of the result's kind, and rounds the
// sums.
Literal SumProducts(const Instruction& instruction, LiteralSpan operands, auto add_products) {
  const ElementType type = instruction.shape().type, wide = WidestType(type);
  const auto widened = [&](const Literal& operand) {
    return Converted(Converted(operand, IsNarrowFloat(type) ? ElementType::kF32 : type), wide);
  };
  const Literal lhs = widened(operands[0]), rhs = widened(operands[1]);
  Literal sums(instruction.shape().WithType(wide));
  const auto add_as = [&]<typename Number>(Number) {
    add_products(reinterpret_cast<const Number*>(lhs.bytes().data()),
                 reinterpret_cast<const Number*>(rhs.bytes().data()),
                 reinterpret_cast<Number*>(sums.mutable_data()));
  };
  IsComplex(type) ? add_as(Complex()) : IsFloat(type) ? add_as(0.0) : add_as(uint64_t{0});
  return Converted(sums, type);
}

// The transform of every `step`th number from `line` on. `roots` are the powers of one root of unity, as many
// as the whole line has numbers. It splits off the least prime factor, so it recurses at most 63 deep.
std::vector<Complex> TransformLine(const Complex* line, int64_t step, const std::vector<Complex>& roots) {
  const int64_t length = std::ssize(roots) / step;
  if (length == 1) return {*line};
  int64_t factor = 2;
  while (length % factor != 0) ++factor;
  std::vector<Complex> sums(length);
  for (int64_t first = 0; first < factor; ++first) {
    const std::vector<Complex> part = TransformLine(line + first * step, step * factor, roots);
    for (int64_t k = 0; k < length; ++k)
      sums[k] += Times(part[k % part.size()], roots[first * k % length * step]);
  }
  return sums;
}

// The first `count` outputs of the transform of `length` points along `axis`. Inputs beyond those that the
// array holds are the conjugates of their mirror images.
Literal Transform(const Literal& array, int64_t axis, int64_t length, int64_t count, bool inverse) {
  const Dimensions &sizes = array.shape().dimensions, others = Complement(sizes.size(), {axis});
  Shape shape = array.shape();
  shape.dimensions[axis] = count;
  std::vector<Complex> roots(length), line(length);
  for (int64_t i = 0; i < length; ++i) {
    roots[i] = std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * i / length);
  }
  Literal result(shape);
  const int64_t stride = RowMajorStrides(sizes)[axis];
  const std::vector<int64_t> sources = PositionsAlong(sizes, others),
                             targets = PositionsAlong(shape.dimensions, others);
  for (size_t number = 0; number < sources.size(); ++number) {
    for (int64_t i = 0; i < length; ++i) {
      line[i] =
          i < sizes[axis] ? array.GetComplex(sources[number] + i * stride) : std::conj(line[length - i]);
    }
    const std::vector<Complex> sums = TransformLine(line.data(), 1, roots);
    for (int64_t k = 0; k < count; ++k) {
      result.SetComplex(targets[number] + k * stride, sums[k] / static_cast<double>(inverse ? length : 1));
    }
  }
  return result;
}

}  // namespace

Literal EvaluateDot(const Instruction& instruction, LiteralSpan operands) {
  struct Side {
    Side(const Dimensions& sizes, const Dimensions& batch_axes, const Dimensions& contracting_axes)
        : batch(PositionsAlong(sizes, batch_axes)),
          free(PositionsAlong(sizes, Complement(sizes.size(), Joined(batch_axes, contracting_axes)))),
          contracting(PositionsAlong(sizes, contracting_axes)) {}
    std::vector<int64_t> batch, free, contracting;
  };
  const DotDimensions& dot = instruction.get<DotDimensions>();
  const Side left(operands[0].shape().dimensions, dot.lhs_batch, dot.lhs_contracting);
  const Side right(operands[1].shape().dimensions, dot.rhs_batch, dot.rhs_contracting);
  return SumProducts(instruction, operands, [&](const auto* lhs, const auto* rhs, auto* sums) {
    for (size_t batch = 0; batch < left.batch.size(); ++batch) {
      for (const int64_t row : left.free) {
        for (size_t k = 0; k < left.contracting.size(); ++k) {
          const auto factor = lhs[left.batch[batch] + row + left.contracting[k]];
          const int64_t start = right.batch[batch] + right.contracting[k];
          for (size_t i = 0; i < right.free.size(); ++i) sums[i] += Times(factor, rhs[start + right.free[i]]);
        }
        sums += right.free.size();
      }
    }
  });
}

Literal EvaluateConvolution(const Instruction& instruction, LiteralSpan operands) {
  // In the order of a layout: two leading dimensions, then the spatial ones.
  struct Array {
    Array(const Shape& shape, const Dimensions& layout)
        : sizes(Pick(shape.dimensions, layout)),
          strides(Pick(RowMajorStrides(shape.dimensions), layout)),
          spatial_sizes(sizes.begin() + 2, sizes.end()),
          spatial_strides(strides.begin() + 2, strides.end()) {}
    Dimensions sizes, strides, spatial_sizes, spatial_strides;
  };
  const Convolution& convolution = instruction.get<Convolution>();
  const Array input(operands[0].shape(), convolution.input_layout);
  const Array kernel(operands[1].shape(), convolution.kernel_layout);
  const Array output(instruction.shape(), convolution.output_layout);
  const std::vector<int64_t> taps = Positions(kernel.spatial_sizes, [&](int64_t axis, int64_t i) {
    const WindowDimension& window = convolution.window.dimensions[axis];
    return (window.reversed ? window.size - 1 - i : i) * kernel.spatial_strides[axis];
  });
  const std::vector<int64_t> pixels =
      PositionsAlong(instruction.shape().dimensions, DimensionSpan(convolution.output_layout).subspan(2));

  return SumProducts(
      instruction, operands, [&]<typename Number>(const Number* lhs, const Number* rhs, Number* sums) {
        ForEachIndex(output.spatial_sizes, [&](const Dimensions& which, int64_t pixel) {
          const std::vector<int64_t> window =
              PositionsInWindow(convolution.window, which, input.spatial_sizes, input.spatial_strides);
          ForEachIndex(DimensionSpan(output.sizes).first(2), [&](const Dimensions& index, int64_t) {
            const int64_t batch = index[0], feature = index[1];
            const auto group = [&](int64_t groups) { return feature / (output.sizes[1] / groups); };
            const int64_t start =
                (batch + group(convolution.batch_groups) * output.sizes[0]) * input.strides[0] +
                group(convolution.feature_groups) * kernel.sizes[1] * input.strides[1];
            Number sum = 0;
            for (size_t tap = 0; tap < taps.size(); ++tap) {
              for (int64_t i = 0; i < kernel.sizes[1]; ++i) {
                sum += Times(window[tap] < 0 ? Number(0) : lhs[start + window[tap] + i * input.strides[1]],
                             rhs[feature * kernel.strides[0] + taps[tap] + i * kernel.strides[1]]);
              }
            }
            sums[pixels[pixel] + batch * output.strides[0] + feature * output.strides[1]] = sum;
          });
        });
      });
}

Literal EvaluateFft(const Instruction& instruction, const Literal& operand) {
  const Fft& fft = instruction.get<Fft>();
  const Shape& shape = instruction.shape();
  if (operand.shape().element_count() == 0) return Literal(shape);
  const bool inverse = fft.kind == Fft::Kind::kInverse || fft.kind == Fft::Kind::kRealInverse;
  Literal array = Converted(operand, ElementType::kC128);
  // The last axis comes last, since only then do its lines have the symmetry of a real transform.
  for (size_t i = 0; const int64_t axis : fft.AxesIn(shape.rank())) {
    array = Transform(array, axis, fft.lengths[i++], shape.dimensions[axis], inverse);
  }
  return Converted(array, shape.type);
}

}  // namespace kiln::evaluator
